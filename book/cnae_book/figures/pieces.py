"""The pieces of small ReLU networks."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.figure import Figure

from cnae_book.figures.style import top_legend
from cnae_lib.app.style import BLACK, BLUE, GREEN, ORANGE
from cnae_lib.linearize.cnae.networks import ScalarNetworks


@torch.no_grad()
def kinks(network: ScalarNetworks, x: np.ndarray) -> list[np.ndarray]:
    """Return, for each layer, the places in the sorted `x` at which a unit has flipped."""
    units, found = torch.tensor(x)[None], []
    for weight, bias in zip(network.weights, network.biases, strict=True):
        units = (weight[0] @ units + bias[0]).relu()
        found.append(1 + np.flatnonzero(np.diff(units.numpy() > 0).any(axis=0)))
    return found


@torch.no_grad()
def broken_lines(networks: Mapping[str, ScalarNetworks], x: np.ndarray) -> Figure:
    """Draw each network above its slope, with a mark at each kink."""
    figure, axes = plt.subplots(2, len(networks), sharex=True, figsize=(7.5, 4.2))
    for (top, bottom), (title, network) in zip(axes.T, networks.items(), strict=True):
        y = network(torch.tensor(x)[None])[0].numpy()
        top.plot(x, y, color=BLACK, linewidth=1)
        bottom.plot(x[1:], np.diff(y) / np.diff(x), color=BLACK, linewidth=1)
        styles = zip(kinks(network, x), (BLUE, ORANGE, GREEN), "os^", strict=False)
        for layer, (at, color, marker) in enumerate(styles, 1):
            top.plot(x[at], y[at], marker, color=color, label=f"a unit of layer {layer} switches")
        top.set(title=title, ylabel="$f(x)$")
        bottom.set(xlabel="$x$", ylabel="slope $f'(x)$")
    top_legend(axes[0, -1], 3)
    return figure
