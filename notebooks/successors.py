# %% [markdown]
# # The successors of CNAE
#
# The constrained neural autoencoder (CNAE) undoes unknown curves that distort a mixture. Do two later methods do better?
# In noise, they can: the null-space method of {cite:t}`lyu2022` beats CNAE at signal-to-noise ratios of 30 and 40 dB, and nonlinear simplex component analysis (NISCA) is best at 10 dB. From 20 to 40 dB, our maximum-likelihood {class}`~cnae_lib.Unmixer` beats both.
#
# The data are $x = g(As)$, plus noise: $K$ sources $s$ on the simplex (non-negative, summing to one), mixed by a matrix $A$, with an unknown curve $g_m$ on each of $M$ channels.
# Our other methods are {class}`~cnae_lib.SplineLinearizer`, which solves for the curves directly, and CNAE (ours), this library's default. CNAE (paper) has the published settings.
# **We implemented both rivals.** Their authors' code may do better.

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import zscore

from cnae_book.collected import OURS, PAPER, successor_trials
from cnae_book.figures.style import method_color, top_legend, use_style
from cnae_book.figures.tables import number, quote
from cnae_book.stored import load
from cnae_book.successors import NISCA, NullSpaceAutoencoder
from cnae_lib import SplineLinearizer
from cnae_lib.baselines.oracle import invert
from cnae_lib.datasets import make_mixture
from cnae_lib.metrics import subspace_distance

use_style()
NULL_SPACE, SPLINES = "Lyu and Fu 2022", "SplineLinearizer"
METHODS = ["raw data", PAPER, OURS, NULL_SPACE, "NISCA", SPLINES, "Unmixer"]
trials = successor_trials()
simulated = trials[trials["problem"].str.match("Table|10 channels")]
real = trials.drop(simulated.index)


def medians(rows, score):
    table = rows.pivot_table(score, "problem", "method", aggfunc="median")
    order = [name for name in ["constant guess", "textbook curve", *METHODS] if name in table]
    return table[order].rename_axis(index=None, columns=None)


# %% [markdown]
# ## The two methods
#
# **Lyu and Fu 2022**, the null-space method, keeps CNAE's networks: encoders $f_m$ that undo the curves, and decoders $q_m$ that restore $x$. CNAE makes $f(x)$ sum to one. Here it need only lie in a $(K - 1)$-dimensional plane through a point $\mu$, whose $M - K + 1$ unit normals are the columns of $Q$:
#
# $$
# \min_{f,\, q,\, Q,\, \mu} \; \text{mean of} \;\; \lVert q(f(x)) - x \rVert^2 + \frac\rho2 \bigl\lVert Q^\top (f(x) - \mu) \bigr\rVert^2 .
# $$ (eq-null-space)
#
# Here $\rho$ is a fixed weight.
# Training alternates Adam on the networks with an exact step for the plane: $\mu$ is the mean of $f(x)$, and $Q$ holds the directions of least variance. Our code changes [CNAE's constraint](your_method.ipynb):
#
# ```{literalinclude} ../book/cnae_book/successors/null_space.py
# :pyobject: NullSpaceNetwork.violation
# :dedent: 4
# ```
#
# **NISCA** {cite:p}`pauk2024` is a variational autoencoder. Its encoder gives each sample a distribution $r$ over $s$, with Gaussian log ratios $\log(s_k / s_K)$. Its decoder is a matrix and then a network for each channel.
# For Gaussian noise of variance $\sigma^2$, it minimises the mean over samples of
#
# $$
# \frac{1}{2\sigma^2}\, \mathbb E_{s \sim r} \lVert x - g(As) \rVert^2 + \mathrm{KL}(r \,\|\, \text{uniform}) ,
# $$ (eq-nisca)
#
# where KL is the Kullback-Leibler divergence. Up to a constant, this bounds from above the negative log-likelihood that [`Unmixer` minimises](likelihood.ipynb).
# NISCA and `Unmixer` return the sources. The others return a linear mixture, which we unmix by the minimum-volume enclosing simplex (MVES). *Raw data* means MVES with no curve undone.
#
# :::{admonition} What we took from the authors, and how much tuning each method had
# :class: dropdown
#
# Of Lyu and Fu 2022 we could read only the abstract and the opening, so the penalty, the alternation and every setting are our choices. NISCA's architecture and loss are those of its public repository, whose training may run far longer than ours.
#
# Each rival had 16 settings, at half its final number of steps, on four simulated problems with a separate seed. We kept the setting with the least geometric mean of dist × MSE (both defined below), and for Table 1 the best on that problem alone. No real data were used.
#
# - **Lyu and Fu 2022:** $\rho$, the learning rate, and a random or a nearly linear initialisation. It takes 4,000 steps on batches of 500, with 128 units in each network.
# - **NISCA:** two learning rates, the same choice of initialisation, and the true or a learned $\sigma$. It takes 20,000 steps on batches of 128.
#
# The linear initialisations, the learned $\sigma$ and a decaying learning rate are our additions. The chosen settings use them, except for the null-space method's random initialisation on Table 1.
# CNAE (paper) had no tuning. Our three methods keep their defaults, but those came from many more experiments than this, some on the real data below. So the comparison still favours ours.
# :::
#
# ## Simulated mixtures
#
# **Without noise, our three methods are more accurate than both rivals. From 20 to 40 dB, `Unmixer` is best.**
# Rows “Table 1” and “Table 3” are problems from {cite:t}`lyu2021`. The first has $M = K = 3$ and no noise. The second has $M = 5$, $K = 4$, and noise after the curves. “10 channels” has $K = 3$.
# Cells are the sources' median mean squared error (MSE) over the same five draws of 5,000 samples. Lower is better.

# %% tags=["hide-input"]
mse, dist = medians(simulated, "mse"), medians(simulated, "dist")
assert (simulated.groupby(["problem", "method"]).size() == 5).all(), "Every cell has five draws."
clean = mse.loc[["Table 1", "10 channels"]]
moderate = [f"Table 3, {snr} dB" for snr in (20, 30, 40)] + ["10 channels, 30 dB"]
ours, rivals = [OURS, SPLINES, "Unmixer"], [NULL_SPACE, "NISCA"]
assert (clean[ours].max(axis=1) < clean[rivals].min(axis=1)).all(), "Ours win without noise."
assert (mse.loc[moderate].idxmin(axis=1) == "Unmixer").all(), "Unmixer wins from 20 to 40 dB."
mse.map(number)

# %% [markdown]
# `SplineLinearizer` and CNAE (ours) are several times quicker than either rival. These median CPU seconds, on one thread and without MVES, measure our implementations as much as the methods.

# %% tags=["hide-input"]
seconds = medians(simulated, "fit_seconds")
slower = seconds[rivals].min(axis=1) / seconds[[OURS, SPLINES]].max(axis=1)
assert (slower > 3).all(), "The splines and CNAE (ours) are several times quicker."
seconds.map(number)

# %% [markdown]
# ## Where the rivals win
#
# **At 30 and 40 dB, the null-space method beats CNAE (ours) and `SplineLinearizer`** ({numref}`fig-successors`). At 20 dB, none of the three beats the raw data. On ten noisy channels, only the rivals and `Unmixer` do.
# The figure adds the subspace distance, dist, between the output's principal components and the sources: 0 if the curves are undone exactly and there is no noise, 1 at worst.

# %% mystnb={"figure": {"caption": "Median dist and MSE on Table 3, over five draws. Lower is better.", "name": "fig-successors"}, "image": {"alt": "Two plots of errors that fall as the signal-to-noise ratio rises. At 30 and 40 dB Unmixer is lowest, and the null-space method is next."}} tags=["hide-input"]
snrs = [10, 20, 30, 40]
table_3 = [f"Table 3, {snr} dB" for snr in snrs]
for scores in (dist, mse):
    quiet = scores.loc[table_3[2:]].drop(columns="Unmixer")
    assert (quiet.idxmin(axis=1) == NULL_SPACE).all(), "The null-space method is next to Unmixer."
    assert scores.loc[table_3[0]].idxmin() == "NISCA", "NISCA is best at 10 dB."
assert mse.loc[table_3[0], "NISCA"] > 0.8 * mse.loc[table_3[0], "raw data"], "It gains little."
assert mse.loc[table_3[3], "NISCA"] > 3 * mse.loc[table_3[3], OURS], "Its MSE is high at 40 dB."
ten = mse.loc["10 channels, 30 dB"]
assert ten[rivals].max() < ten["raw data"] < ten[[OURS, SPLINES]].min(), "Rivals win on ten."

_, axes = plt.subplots(1, 2)
for ax, (label, scores) in zip(axes, {"dist": dist, "MSE": mse}.items(), strict=True):
    for method, marker in zip(METHODS[2:], "os^vD", strict=True):
        style = {"color": method_color(method), "linestyle": "--" if method == SPLINES else "-"}
        ax.semilogy(snrs, scores.loc[table_3, method], marker=marker, label=method, **style)
    ax.semilogy(snrs, scores.loc[table_3, "raw data"], ":", color="0.4", label="raw data")
    ax.set(xlabel="signal-to-noise ratio (dB)", ylabel=label, xticks=snrs)
top_legend(axes[0], 6)
plt.show()

# %% [markdown]
# At 40 dB the lead comes mostly from the channels' scales: rescaling any $f_m$ keeps $f(x)$ in a plane, but changes that channel's noise.
# `SplineLinearizer` gives every channel the same variance, which magnifies one that is mostly noise, and CNAE scales each so that the sum is constant.
# Our linear initialisation keeps the null-space method near the data's scales.
#
# We can likewise *weight* each output channel to its standard deviation in the data. On the first draw at 40 dB, `SplineLinearizer` then has lower dist than the null-space method (here given half its steps). Even the true curves need weighting.

# %% tags=["nbval-ignore-output"]
data = make_mixture(5000, 5, 4, snr_db=40, random_state=0)
with warnings.catch_warnings(action="ignore"):  # The splines may warn of the noise.
    outputs = {
        "true curves": invert(data.g, data.X),
        SPLINES: SplineLinearizer(4).fit_transform(data.X),
        NULL_SPACE: NullSpaceAutoencoder(4, steps=2000, random_state=0).fit_transform(data.X),
    }


def scores_of(F):
    weighted = zscore(F) * data.X.std(axis=0)
    return {"dist": subspace_distance(data.S, F), "weighted": subspace_distance(data.S, weighted)}


found = pd.DataFrame({name: scores_of(F) for name, F in outputs.items()}).T
assert found["dist"].idxmin() == NULL_SPACE, "Unweighted, the null-space method is best."
assert found["weighted"].idxmax() == NULL_SPACE, "With the chapter's own settings, it is then last."
found.map(number)

# %% tags=["remove-cell"]
cnae = load("noisy").query("matrix == 'gaussian' and noise == 'after' and method == @OURS")
weighted = cnae.query("snr_db == 40 and seed < 5")["dist_weighted"].median()
assert weighted < dist.loc[table_3[3], OURS], "Weighting helps CNAE (ours)."
quote(
    {
        "successors_cnae": dist.loc[table_3[3], OURS],
        "successors_weighted": weighted,
        "successors_null_space": dist.loc[table_3[3], NULL_SPACE],
    }
)

# %% [markdown]
# `CNAE(rescale=True)` does that weighting. At 40 dB, it lowers the median dist from {glue:text}`successors_cnae` to {glue:text}`successors_weighted`, against {glue:text}`successors_null_space` for the null-space method. At 30 dB it barely changes the median, and the null-space method keeps its lead.
#
# **At 10 dB NISCA is best**, though it gains little over the raw data. Like `Unmixer`, it models the noise, and averages over the sources that could explain a sample.
# At 40 dB its dist matches that of CNAE (ours), but its MSE is several times as large: it finds the plane, and misplaces the simplex's corners in it.
#
# ## Real data
#
# **On the monitors the null-space method ties with `SplineLinearizer`, and on the tissues neither rival gains much over the raw data.**
# Each [monitor](instruments.ipynb#monitors) has four channels: the red, green and blue inputs, and the measured luminance. Its sources are the three colours' light, and black.
# The [tissues](real_mixtures.ipynb#tissues-a-curve-whose-truth-we-know) are 42 mixtures of three organs' RNA. We take every 140th gene, from three starting points.
#
# Cells are the root mean squared error of the sources, and times are medians over the data sets. The *textbook curve* is a power of 2.2 for monitors, and $2^x$ for tissues. Channels are weighted before MVES.

# %% tags=["hide-input"]
rmse = medians(real, "rmse")
monitors, tissues = rmse.drop("tissues"), rmse.loc["tissues"]
assert np.allclose(monitors[NULL_SPACE], monitors[SPLINES], rtol=0.15), "The two tie on monitors."
assert (monitors["NISCA"] > 0.8 * monitors["raw data"]).all(), "NISCA gains little on monitors."
assert (monitors.idxmin(axis=1) == "textbook curve").sum() >= 3, "The textbook power often wins."
assert tissues[rivals].min() > 0.8 * tissues["raw data"], "Neither rival gains much on tissues."
assert tissues.idxmin() == "Unmixer", "Unmixer is best on the tissues."
rmse.loc["CPU seconds"] = medians(real, "fit_seconds").median()
rmse.T.map(number)

# %% [markdown]
# The textbook curve is best on most monitors.
# NISCA fails on all five, probably because its prior is uniform and many samples are greys, or lie on the simplex's edges. Like `Unmixer`, it is fitted only to samples on the simplex.
# On the tissues, 42 samples are too few to learn a network for each gene. `Unmixer` does best, but only it and `SplineLinearizer` can share one curve among genes.
#
# ## Which to use
#
# | Your data | Use |
# |---|---|
# | Mixtures on the simplex, with noise | `Unmixer` |
# | Little noise, or amounts with no fixed sum | `SplineLinearizer` |
# | Noise, no simplex, and only the curves are wanted | Lyu and Fu 2022, or weighted `SplineLinearizer` |
# | Noise near 10 dB | None gains much. Try linear unmixing first |
#
# With five draws, small differences mean little. Both rivals may gain from longer training.
# Regenerate the trials with `make reproduce ONLY="successors_tuning successors"`.
#
# ## Try this
#
# **1.** Train NISCA on ten noise-free channels for 1,000 steps, and for 5,000. Has the shorter run converged?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# No: dist still falls. Each step follows a noisy gradient, from one batch and one draw of $s$ for each sample, so convergence is slow.
# :::

# %% tags=["solution", "nbval-ignore-output"]
wide = make_mixture(2000, 10, 3, random_state=0)
short, longer = (
    subspace_distance(wide.S, NISCA(3, steps=steps, random_state=0).fit_transform(wide.X))
    for steps in (1000, 5000)
)
assert longer < 0.8 * short, "With the chapter's own settings, more steps lower dist."
print(f"dist is {short:.3f} after 1,000 steps, and {longer:.3f} after 5,000.")
