# %% [markdown]
# # Time against size: Fig. 8
#
# The constrained autoencoder (CNAE) undoes each channel's unknown curve with a network. How does its training time grow with the channels and the *width*, or number of hidden units?
# From ten channels on it rises, most steeply for the widest networks, as Appendix 18 of {cite:t}`lyu2021` reports. The paper also finds CNAE six times faster than its main baseline, which we do not reproduce.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

from cnae_book.collected import OURS, fig_8_trials, printed_value, time_over_nmfr
from cnae_book.experiments import runtime
from cnae_book.figures import comparisons
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import decimal_mean_sd, quote
from cnae_book.stored import load
from cnae_lib import SplineLinearizer
from cnae_lib.datasets import make_mixture
from cnae_lib.linearize import Recipe
from cnae_lib.metrics import subspace_distance

use_style()

# %% [markdown]
# ## The problems
#
# Each problem mixes $K$ sources into $M$ channels, from $(K, M) = (5, 5)$ to $(20, 30)$.
# A channel's curve maps its mixture $y$ to $\alpha\, \text{sigmoid}(y) + \beta y$ or $\alpha \tanh y + \beta y$, with Gaussian $\alpha$ and $|\beta| \le 0.5$.
# The paper draws the sign of $\beta$ freely, so the curve is often not monotone:

# %%
rng, y = np.random.default_rng(0), np.linspace(-2, 2, 100)[:, None]
alpha, beta = rng.standard_normal(10_000), rng.uniform(-0.5, 0.5, 10_000)
steps = np.diff(alpha * np.where(rng.random(10_000) < 0.5, expit(y), np.tanh(y)) + beta * y, axis=0)
turning = np.mean(steps.min(axis=0) * steps.max(axis=0) < 0)
assert turning > 0.2, "With the chapter's own settings, over a fifth of the curves turn back."
print(f"{turning:.0%} of such curves turn between -2 and 2")

# %% [markdown]
# The model needs invertible curves, so we give $\beta$ the sign of $\alpha$.
#
# The subspace distance, *dist*, is 0 if the curves are undone exactly and 1 at worst. *Raw data* have no curve undone.
# Here is a small trial of CNAE (ours), this library's default.

# %%
row = runtime.fit(K=5, M=10, n=1000, recipe=Recipe(), seed=0)
assert row["dist"] < row["dist_untouched"] / 10, (
    "With the chapter's own settings, dist falls more than tenfold."
)
print(f"dist falls from {row['dist_untouched']:.2f} on the raw data to {row['dist']:.2f}.")

# %% [markdown]
# ## Steps and time
#
# From ten channels on, the time rises with the size of the problem, and most steeply for the widest networks ({numref}`fig-runtime`).
#
# We run CNAE (paper), the settings in the paper's text, on 5,000 samples. Its stopping rule is that the transformed channels sum to one, with mean squared error below $10^{-5}$.
# The appendix lists widths 32 to 128, but reports on 64 to 256, which we use.
#
# The paper trains with PyTorch. We count the Adam optimiser's steps in our faster, equivalent [piecewise-linear engine](pieces.ipynb), and multiply by PyTorch's median time per step.
# That time includes checks between steps, so the estimate is high.

# %% mystnb={"figure": {"caption": "Means over five seeds for CNAE (paper). The middle panel is our version of the paper's Fig. 8.", "name": "fig-runtime"}, "image": {"alt": "Three panels. The steps and the seconds fall from five channels to ten and then rise, and dist is above that of the raw data at the smallest size."}} tags=["hide-input"]
paper = fig_8_trials()
means = paper.pivot_table(["steps", "torch_seconds", "dist", "dist_untouched"], "M", "width")
rise = means["torch_seconds"].loc[30] - means["torch_seconds"].loc[5]
assert (paper["stop_reason"] == "feasible").all(), "In the stored trials, every run meets the rule."
assert rise.min() > 0, "In the stored trials, the time rises at every width."
assert rise.idxmax() == 256, "In the stored trials, it rises most at width 256."
growth = means[["steps", "torch_seconds"]].diff() > 0
assert growth.sum(axis=1).tolist() == [0, 0, 6, 6], "In the stored trials, both rise from ten on."
assert (means["dist"] > means["dist_untouched"]).any(axis=1).tolist() == [True] + [False] * 3, (
    "In the chapter's own stored trials, CNAE (paper) makes five channels worse, and only those."
)
labels = {"steps": "Adam steps", "torch_seconds": "seconds in PyTorch", "dist": "dist"}
comparisons.runtime(paper, labels)
plt.show()

# %% tags=["hide-input"]
cells = paper.groupby(["K", "M", "width"])[["steps", "torch_seconds", "dist"]]
table = cells.agg(lambda runs: decimal_mean_sd(runs.mean(), runs.std())).rename(columns=labels)
table.set_axis([f"K = {K}, M = {M}, width {width}" for K, M, width in table.index])

# %% [markdown]
# Entries are the mean and standard deviation. Five channels take longer than ten, and vary widely from seed to seed.
#
# Every run meets the stopping rule, but that is no sign of success. With five channels the result is *further* from the truth than the raw data, because [the networks can meet the rule by shrinking their output](invertibility.ipynb#shrinking-passes-both-tests).
#
# ## Table 1: time against NMFR
#
# At 20,000 samples, the paper's CNAE takes 1/6 of the time of its main baseline, [NMFR](noise_free.ipynb#the-rivals) (nonlinear matrix factor recovery). In our runs, CNAE (paper) is slower with either engine.
# The table gives CNAE's time divided by NMFR's on the three-channel problem of the paper's Table 1. Both ran in one process, on one CPU thread, for ten seeds.

# %% tags=["hide-input"]
ratios = time_over_nmfr()
assert ratios.mean().min() > 1, "In the stored trials, CNAE (paper) takes longer than NMFR."
seconds = [printed_value("Lyu-Fu 1", method, 20_000, "seconds") for method in ("CNAE", "NMFR")]
column = {"CNAE, printed": f"{seconds[0] / seconds[1]:.2f}"}
column |= {f"CNAE (paper), {e}": decimal_mean_sd(r.mean(), r.std()) for e, r in ratios.items()}
pd.Series(column, name="time over NMFR's").to_frame()

# %% [markdown]
# This mostly compares implementations, not methods. The paper had a GPU for CNAE, and an NMFR that ran for over an hour. We wrote NMFR from its description, and it stops within seconds because [its output becomes constant](noise_free.ipynb#fig-4-why-nmfr-fails).
#
# ## CNAE (ours)
#
# CNAE (ours) is far more accurate on these problems, but its time rises steeply with their size ({numref}`fig-runtime-ours`). Each point is one trial, in a fresh process on one thread.

# %% mystnb={"figure": {"caption": "Time, the process's peak memory, and dist for CNAE (ours), whose default width is 32.", "name": "fig-runtime-ours"}, "image": {"alt": "Three panels. Time rises with size and width, and dist lies far below that of the raw data."}} tags=["hide-input"]
ours = load("runtime").loc[lambda trials: trials["method"] == OURS]
assert ours["dist"].max() < paper["dist"].min(), (
    "In the chapter's own stored trials, every dist of CNAE (ours) is below those of CNAE (paper)."
)
by_width = ours.pivot_table(["dist", "fit_seconds"], "M", "width")
assert (by_width["fit_seconds"][128] > by_width["fit_seconds"][32]).all(), (
    "In the chapter's own stored trials, width costs CNAE (ours) time."
)
assert (by_width["dist"][128] > by_width["dist"][32]).sum() >= 3, (
    "In the chapter's own stored trials, the widest networks are mostly less accurate."
)
comparisons.runtime(ours, {"fit_seconds": "CPU seconds", "peak_gb": "memory (GB)", "dist": "dist"})
plt.show()

# %% tags=["remove-cell"]
quote(
    {
        "paper_best": paper["dist"].min(),
        "ours_worst": ours["dist"].max(),
        "width_cost": (by_width["fit_seconds"][128] / by_width["fit_seconds"][32]).max(),
        "ours_peak": ours["peak_gb"].max(),
    }
)

# %% [markdown]
# Its worst run has dist {glue:text}`ours_worst`, and the best run of CNAE (paper) has {glue:text}`paper_best`.
#
# Most time goes to initialising the weights by least squares, with one unknown per hidden unit and channel. Memory reaches {glue:text}`ours_peak` GB.
# Wider networks do not help: 128 units take up to {glue:text}`width_cost` times as long as 32, and are mostly less accurate.
#
# ## What this shows, and what it does not
#
# The paper's times come from a GPU workstation, and ours from one CPU thread, so only the trends can be compared.
# Our two figures were timed on different processors.
#
# Regenerate with `make reproduce ONLY="runtime against_nmfr"`.

# %% [markdown]
# ## Try this
#
# **1.** In the small trial, pass `Recipe(width=8)`. How much accuracy do these gentle curves lose?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Too little to matter: dist is still under a hundredth of the raw data's. A few tanh units and a linear term can approximate each curve's inverse.
# :::

# %% tags=["solution"]
narrow = runtime.fit(K=5, M=10, n=1000, recipe=Recipe(width=8), seed=0)
assert narrow["dist"] < narrow["dist_untouched"] / 100, (
    "With the chapter's own settings, eight units lower dist a hundredfold."
)
print(f"dist falls from {narrow['dist_untouched']:.2f} to under a hundredth of that.")

# %% [markdown]
# **2.** Run [`SplineLinearizer`](direct_solver.ipynb) on the same problem. How well does it do, and how would you time it fairly?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# It too lowers dist over a hundredfold, with no training.
# To time it, read `time.process_time()` before and after the fit, and compare with `row["fit_seconds"]` from the same process.
# Fit each method once beforehand, since a first fit also pays for loading libraries.
# :::

# %% tags=["solution"]
seeded = np.random.default_rng(0)
curves = [runtime.random_curve(seeded) for _ in range(10)]
same = make_mixture(1000, 10, 5, curves=curves, random_state=seeded)
direct = subspace_distance(same.S, SplineLinearizer(5).fit_transform(same.X))
assert direct < row["dist_untouched"] / 100, (
    "With the chapter's own settings, the splines lower dist a hundredfold."
)
print(f"dist falls from {subspace_distance(same.S, same.X):.2f} to under a hundredth of that.")
