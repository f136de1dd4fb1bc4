import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.preprocessing import scale

from cnae_lib import CNAE
from cnae_lib.datasets import make_mixture
from cnae_lib.linearize import PRESETS, Recipe
from cnae_lib.linearize.cnae.additions import grid
from cnae_lib.metrics import subspace_distance

DATA = make_mixture(1000, 4, 3, random_state=0)


def test_cubics_are_exact_despite_ties_gaps_and_outliers():
    z = np.random.default_rng(0).standard_normal(500)
    x = torch.tensor(scale([z, z.round(), z > 0, z + 9 * (z > 0), np.append(z[1:], 1e3)], axis=1))
    nodes = grid.Grid(x, 8)
    cubic = grid.interpolate(nodes.nodes**3 - nodes.nodes, nodes.stencils)
    assert_allclose(cubic, x**3 - x, atol=1e-7)
    assert_allclose((nodes.shares * (1 + nodes.nodes)).sum(dim=1), 1)


def test_the_grid_poses_the_same_problem_as_the_networks():
    cold = CNAE(3, preset=Recipe(start="spread"), device="cpu", random_state=0)
    with pytest.warns(UserWarning, match="improving|not identifiable"):
        fitted = cold.set_params(max_updates=1).fit(DATA.X)._fitted
    x = fitted.slots(DATA.X)
    fast = grid.OnGrid(fitted.model, grid.Grid(x, 32))
    with torch.no_grad():
        (loss, violation), (near_loss, near_violation) = fitted.model(x.T), fast(fast.samples)
    assert_allclose(near_violation, violation, atol=1e-4)
    assert float(near_loss.mean()) == pytest.approx(float(loss.mean()), rel=0.1)


def test_the_grid_costs_no_accuracy(monkeypatch):
    def dist():
        model = CNAE(3, max_updates=1, device="cpu", random_state=0)
        return subspace_distance(DATA.S, model.fit_transform(DATA.X))

    fast = dist()
    monkeypatch.setattr(grid, "applies", lambda recipe, n: False)
    assert fast == pytest.approx(dist(), rel=0.05)


def test_the_papers_presets_never_use_it():
    assert [name for name, recipe in PRESETS.items() if grid.applies(recipe, 10**6)] == ["default"]
