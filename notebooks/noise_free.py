# %% [markdown]
# # Without noise: Fig. 4, Tables 1 and 2
#
# On noise-free simulations, {cite:t}`lyu2021` report that their constrained autoencoder (CNAE) recovers the sources almost exactly, and that three baselines fail. Does that reproduce?
# Yes, with the settings and the mixing matrix of the authors' demonstration code. With the settings in the paper's text, or with other matrices, CNAE is several times less accurate than printed.
#
# The data are the *demo instance*: $N$ samples of three sources, mixed by the matrix $A$ of that code, and bent by three curves $g_m$. CNAE learns curves $f_m$ to undo them, in one of three set-ups.
#
# - **CNAE (paper)** has the settings in the paper's text.
# - **CNAE (authors_demo)** has those of the demonstration code.
# - **CNAE (ours)** is [this library's default](trainer.ipynb).
#
# Both scores are errors, so lower is better. The subspace distance, **dist**, is 0 if the curves are undone exactly and 1 at worst. **MSE** is the mean squared error of the recovered sources.

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from cnae_book.collected import (
    AUTHORS,
    OURS,
    PAPER,
    WIDE,
    noise_free_trials,
    printed_value,
    weight_growth,
)
from cnae_book.experiments.synthetic import RIGHT_SIGNS, SIGN_SEARCH
from cnae_book.experiments.weights import UPDATES
from cnae_book.figures import recovery
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import beside_printed, decimal_mean_sd, quote
from cnae_book.stored import load
from cnae_book.verdicts import decimal
from cnae_lib import CNAE
from cnae_lib.baselines.nmfr import NMFR
from cnae_lib.datasets import make_demo
from cnae_lib.metrics import subspace_distance
from cnae_lib.theory.identifiability import unit_sum_weights

use_style()

# %% [markdown]
# ## The rivals
#
# **MVES** fits the smallest simplex that encloses the samples, and ignores the curves. The other methods try to undo the curves, and are then followed by MVES.
#
# **AE** is a plain autoencoder, with one hidden layer of 256 ReLU units on each side of a code with one number for each source. We train it for 2,000 Adam steps.
#
# **NMFR**, nonlinear matrix factor recovery {cite:p}`yang2020`, asks like CNAE that the transformed channels sum to one. It has no decoder, and instead keeps each $f_m$ invertible by building it from 40 increasing tanh units.
# We wrote it from Lyu and Fu's description, added biases, and run its Gauss-Newton solver until the sum's mean squared error is $10^{-8}$.
#
# **NHUDAE** {cite:p}`wang2019`, a deep autoencoder for spectra, appears only on [Moffett Field](moffett.ipynb). It has its authors' layer sizes, starts from the purest pixels, and trains for 4,000 steps.
#
# Each rival gets standardised inputs, and we check it separately on a problem that it should solve. None gets the tuning of CNAE (ours), so the fair comparison is with the paper's two set-ups.
# The tables also show two methods of our own, [SplineLinearizer](direct_solver.ipynb) and [Unmixer](likelihood.ipynb).
#
# ## Fig. 4: why NMFR fails
#
# NMFR fails as the paper shows. The paper suspects that networks with positive weights lack capacity. In our implementation we find two other causes: NMFR's curves cannot decrease, and nothing stops them from shrinking to constants.
#
# To make the channels sum to one, $f_m$ must be $\tau_m g_m^{-1}$ up to a common factor and offsets, where the weights $\tau$ solve $A^\top \tau = \mathbf 1$. So the slope of $f_m$ must have the sign of $\tau_m g_m'$.
# These are the signs for the demo instance, with the first made positive:

# %%
data = make_demo(1000, random_state=0)
rises = np.sign(data.g([[1, 1, 1]]) - data.g([[0, 0, 0]]))[0]
needed = np.sign(unit_sum_weights(data.A)) * rises
needed * needed[0]

# %% [markdown]
# The third curve must decrease, which NMFR's cannot.
# Our variant, *NMFR (sign search)*, tries each pattern of signs, and holds the variance of $f$ fixed.
# The same positive networks then succeed ({numref}`fig-nmfr`).

# %% mystnb={"figure": {"caption": "Each learned curve applied after the true one, at N = 1,000. A straight line means the curve is undone. The first two rows are our version of Fig. 4 of Lyu and Fu, with its 64 units. The third is our variant of NMFR, with 20.", "name": "fig-nmfr"}, "image": {"alt": "Three rows of three curves. The first row is nearly straight, the last is straight, and the middle one is bent."}}
models = {
    PAPER: CNAE(3, preset="paper", device="cpu", random_state=0),
    "NMFR": NMFR(3, width=64, random_state=0),
    "NMFR (sign search)": NMFR(3, width=20, sign_search=True, random_state=0),
}
with warnings.catch_warnings(action="ignore"):  # CNAE may warn that a curve is not invertible.
    features = {name: model.fit_transform(data.X) for name, model in models.items()}
cnae, rising, signed = (subspace_distance(data.S, F) for F in features.values())
assert signed < 0.05 < 0.2 < rising, (
    "With the chapter's own settings, the sign search straightens the curves, and plain NMFR does not."
)
assert cnae < rising, "With the chapter's own settings, CNAE's curves are straighter than NMFR's."
assert (models["NMFR (sign search)"].signs_ == needed * needed[0]).all(), (
    "With the chapter's own settings, the search finds the signs derived above."
)
recovery.compositions(data, features)
plt.show()

# %% [markdown]
# Over ten runs at the paper's $N = 5{,}000$, CNAE (paper) does not reliably give straight curves: its mean dist exceeds 0.03, our limit for straight.

# %% tags=["hide-input"]
trials = noise_free_trials()
demo = trials.query("instance == 'demo'")
fig_4 = pd.concat([demo.query("n == 5000 and method in [@PAPER, @AUTHORS, @OURS]"), load("fig_4")])
runs = fig_4.groupby("method", sort=False)["dist_uncentred"]
assert runs.mean()[PAPER] > 0.03 > runs.mean()[AUTHORS], (
    "In the stored trials, CNAE (authors_demo) gives straight curves, and CNAE (paper) does not."
)
summary = runs.agg(lambda dist: decimal_mean_sd(dist.mean(), dist.std()))
summary.to_frame("dist").rename_axis(None)

# %% [markdown]
# ## Table 1: subspace distance
#
# CNAE (authors_demo) matches the printed dist at every $N$, and the three baselines fail about as badly as printed. CNAE (paper) ends several times further off, and gains nothing from more samples.
#
# Entries are the mean and standard deviation of ten trials, each with new sources and new initial weights. Rows marked *printed* are copied from the paper.
# As in the paper, dist is computed here without centring the data.

# %% tags=["hide-input"]
small = demo.query("n == 5000").groupby("method")
means = small["dist_uncentred"].mean()
assert means[OURS] < 0.005 < 0.5 < means[["MVES", "AE", "NMFR"]].min(), (
    "In the stored trials, CNAE (ours) succeeds, and MVES, AE and NMFR fail."
)
by_size = demo.pivot_table("dist_uncentred", "method", "n")
limits = [1.5 * printed_value("Lyu-Fu 1", "CNAE", n, "dist") for n in by_size]
assert (by_size.loc[AUTHORS] < limits).all(), (
    "In the stored trials, CNAE (authors_demo) matches Table 1."
)
assert (by_size.loc[[PAPER, WIDE]] > limits).all(axis=None), (
    "In the stored trials, CNAE (paper) does not."
)
assert by_size.loc[AUTHORS].is_monotonic_decreasing, (
    "In the stored trials, the dist of CNAE (authors_demo) falls with N."
)
assert (trials.query("method in [@PAPER, @WIDE]")["stop_reason"] == "feasible").all(), (
    "In the stored trials, CNAE (paper) always meets its stopping rule."
)
assert 5 * means[SIGN_SEARCH] < means[RIGHT_SIGNS] < means["NMFR"] / 2, (
    "In the stored trials, the right signs take NMFR only part of the way."
)
assert small["variance"].max()["NMFR"] < 1e-6, "In the stored trials, NMFR collapses."
beside_printed(demo, "n", "dist_uncentred", "Lyu-Fu 1", "dist")

# %% tags=["remove-cell"]
quote(
    {
        "mves_abundances": demo.query("method == 'MVES'")["dist_of_abundances"].mean(),
        "nmfr_variance": small["variance"].mean()["NMFR"],
        "nmfr_right_signs": means[RIGHT_SIGNS],
        "nmfr_sign_search": means[SIGN_SEARCH],
    }
)

# %% [markdown]
# Plain NMFR meets its tolerance by collapsing: the total variance of its output ends at {glue:text}`nmfr_variance`.
# Told to negate the third channel, as *NMFR (right signs)*, it reaches a dist of {glue:text}`nmfr_right_signs`. With its variance fixed as well it reaches {glue:text}`nmfr_sign_search`, about what the paper prints for CNAE.
#
# For MVES we score the raw data, which matches the printed row. MVES's estimated sources have a dist of {glue:text}`mves_abundances`.
#
# Table 1 also prints times, which [have their own section](runtime.ipynb#table-1-time-against-nmfr).
#
# ## Table 2: error of the sources
#
# At $N = 5{,}000$, CNAE (authors_demo) has an MSE about {glue:text}`authors_margin` times below that of the best baseline, where the paper prints about {glue:text}`printed_margin` times.
# At the larger sizes its margin is about half the printed one, or less. Our NMFR has about half the printed MSE, which is still no recovery.

# %% tags=["hide-input"]
errors = small["mse"].mean()
margins = errors[["MVES", "AE", "NMFR"]].min() / errors
printed_margin = min(printed_value("Lyu-Fu 2", rival, 5000, "mse") for rival in ("AE", "NMFR"))
printed_margin /= printed_value("Lyu-Fu 2", "CNAE", 5000, "mse")
assert margins[OURS] > margins[AUTHORS] > printed_margin, (
    "In the stored trials, CNAE (authors_demo) leads by more than printed."
)
beside_printed(demo, "n", "mse", "Lyu-Fu 2", "mse")

# %% [markdown]
# ## Why the two set-ups differ
#
# CNAE (authors_demo) does better because it has deeper networks *and* trains them for longer. Neither is enough alone. The set-ups differ in five settings:
#
# | | CNAE (paper) | CNAE (authors_demo) |
# |---|---|---|
# | depth | one hidden layer | three |
# | width | 64 | 128 |
# | length | until the channels' sum has a mean squared error below $10^{-5}$ | 20 updates of the Lagrange multipliers |
# | first multipliers | not stated, so we take zero | standard normal |
# | kept iterate | the last | the one that best meets the constraint |
#
# Each column below starts from one set-up, and each row changes one setting to the other's. Medians are in brackets.
# The last two rows try settings that neither has here, though the authors' code does use double precision. All use the same ten seeds at $N = 5{,}000$.

# %% tags=["hide-input"]
unchanged = demo.query("n == 5000").assign(change="none")
gap = pd.concat([unchanged, load("gap")]).query("method in [@PAPER, @AUTHORS]")
cells = gap.groupby(["change", "method"], sort=False)["dist_uncentred"]
text, code = (cells.median().xs(method, level="method") for method in (PAPER, AUTHORS))
assert text.drop(["none", "standardised inputs"]).min() > 1.5 * code["none"], (
    "In the stored trials, no one setting closes the gap."
)
assert min(code["depth"], code["length"]) > 2.5 * code["none"], (
    "In the stored trials, CNAE (authors_demo) needs both its depth and its length."
)
minor = ["width", "first multipliers", "kept iterate", "double precision"]
assert (code[minor] / code["none"]).between(1 / 1.3, 1.3).all(), (
    "In the stored trials, the other settings hardly move its median."
)
assert code["none"] < text["standardised inputs"] < 0.6 * text["none"], (
    "In the stored trials, standardising closes only part of the gap."
)
summary = cells.agg(lambda v: f"{decimal_mean_sd(v.mean(), v.std())} ({decimal(v.median())})")
table = summary.unstack(sort=False)[[PAPER, AUTHORS]]
table.rename_axis(index=None, columns="dist (median)")

# %% tags=["remove-cell"]
early = gap.query("method == @AUTHORS and change == 'length'")
standardised = load("gap").query("change == 'standardised inputs'")
failures = standardised["dist_uncentred"] > 0.3
quote(
    {
        "deep_stops_after": f"{early['updates'].mean():.0f}",
        "standardised_failures": f"{failures.sum()} of {len(failures)}",
    }
)

# %% [markdown]
# With three layers, the paper's stopping rule is met after about {glue:text}`deep_stops_after` updates, while dist is still falling. So in our runs that rule stops before reaching the printed values.
#
# Standardising the inputs nearly halves the median of CNAE (paper). But {glue:text}`standardised_failures` standardised trials, including ten at width 128, fail with a dist above 0.3, so the means show no clear gain.
#
# ## With the matrix redrawn
#
# The paper says that $A$ is standard Gaussian. If each trial draws its own, both of the paper's set-ups fall far short of Table 1, while CNAE (ours) reaches it.
# These are 20 trials at $N = 5{,}000$, with sources uniform on the simplex. We began with ten, which were too few for a verdict.

# %% tags=["hide-input"]
redrawn = trials.query("instance == 'random'").groupby("method", sort=False)
dists = redrawn["dist_uncentred"]
assert dists.mean()["MVES"] < 0.7, (
    "In the stored trials, MVES does better than printed once A is redrawn."
)
assert dists.median()[OURS] < 0.01 < 0.05 < dists.median()[[PAPER, WIDE, AUTHORS]].min(), (
    "In the stored trials, CNAE (ours) reaches Table 1, and the paper's set-ups do not."
)
pd.DataFrame(
    {
        "dist": dists.agg(lambda values: decimal_mean_sd(values.mean(), values.std())),
        "median dist": dists.median().map(decimal),
    }
).rename_axis(None)

# %% tags=["remove-cell"]
quote(
    {
        "authors_margin": float(f"{margins[AUTHORS]:.1g}"),
        "printed_margin": float(f"{printed_margin:.1g}"),
    }
)

# %% [markdown]
# The baselines no longer match their printed rows either. A standard Gaussian $A$ is smaller than the demo's, so the data cover less of each curve, and ignoring the curves costs less.
# We infer, but cannot confirm, that the paper's trials kept one large matrix, like the demo's.
#
# ## Do the weights stay bounded?
#
# The paper's theorems on sample size assume bounded weights. Its training imposes no bound, and Section 5.3 says that unbounded solutions are rarely seen.
# Without noise we agree: in most runs the weights level off. With noise they are usually still growing when we stop.
#
# We trained CNAE (paper) for {glue:text}`weight_updates` multiplier updates, ignoring its stopping rule, on ten seeds of three problems: the demo instance, Gaussian matrices, and Gaussian matrices with noise at 20 dB.
# The table gives the largest norm of any layer's weights, and its *growth*, which is the final norm over the norm after a quarter of the updates. A growth of 1 means that the weights have stopped growing.

# %% tags=["hide-input"]
weights = weight_growth()
runs = weights.groupby("noise", sort=False)
assert (
    runs["growth"].median()["without noise"] < 1.1 < 1.5 < runs["growth"].median()["with noise"]
), "In the stored trials, the weights typically level off without noise, and grow with it."
columns = {"start": "norm at the start", "end": "norm at the end", "growth": "growth"}
norms = runs[list(columns)].agg(lambda v: decimal_mean_sd(v.mean(), v.std()))
norms.rename(index=lambda noise: f"{PAPER}, {noise}", columns=columns).rename_axis(None)

# %% tags=["remove-cell"]
growing = runs["growth"].agg(lambda growth: f"{(growth > 1.5).sum()} of {len(growth)}")
quote(
    {
        "weight_updates": str(UPDATES),
        "weight_largest": weights["largest"].max(),
        "growing_clean": growing["without noise"],
        "growing_noisy": growing["with noise"],
    }
)

# %% [markdown]
# The growth exceeds 1.5 in {glue:text}`growing_clean` runs without noise, and in {glue:text}`growing_noisy` with it. None blows up: the largest norm is {glue:text}`weight_largest`. A finite run cannot prove or refute a bound.
#
# ## What this shows, and what it does not
#
# The comparison with NMFR does not show that monotone networks are too weak.
#
# Regenerate CNAE's rows with `make reproduce ONLY="presets accuracy"`, and the rest with `ONLY="noise_free fig_4 gap weights"`.

# %% [markdown]
# ## Try this
#
# **1.** In a new cell, fit plain `NMFR` to `data.X * [1, 1, -1]`, whose third channel is negated.
#
# :::{admonition} Solution
# :class: dropdown solution
#
# A curve that must fall in $x_3$ rises in $-x_3$, so rising curves are now enough, and dist drops, by an amount that varies widely with the seed. The sign search is more reliable, since it also keeps $f$ from shrinking.
# :::

# %% tags=["solution"]
negated = [
    NMFR(3, width=64, random_state=seed).fit_transform(data.X * [1, 1, -1]) for seed in range(7)
]
assert np.median([subspace_distance(data.S, F) for F in negated]) < rising / 2, (
    "With the chapter's own settings, negating the third channel helps NMFR."
)
print("Over seven seeds, negating the channel more than halves the median dist.")

# %% [markdown]
# **2.** For what share of Gaussian $A$ would rising curves alone be enough?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# A quarter. Negating a row of $A$ negates that entry of $\tau$, and leaves the law of $A$ unchanged. So all eight patterns of signs are equally likely.
# Two of them work: the one that makes every $\tau_m g_m'$ positive, and its opposite. With $M$ channels and $M$ sources the share is $2^{1 - M}$.
# :::

# %% tags=["solution"]
matrices = np.random.default_rng(0).standard_normal((2000, 3, 3))
signs = np.sign([unit_sum_weights(matrix) for matrix in matrices]) * rises
print(f"{np.mean(np.abs(signs.sum(axis=1)) == 3):.0%} of 2,000 matrices")
