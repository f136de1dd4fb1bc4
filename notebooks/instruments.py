# %% [markdown]
# # The model on real instruments
#
# Does learning an unknown curve on each channel help on real measurements?
# Yes, where the instrument has such curves: on five monitors it cuts the error about {glue:text}`instruments_gain`-fold, nearly matching the textbook power law. On a scanner, our spline solver beats that law.
#
# The model of {cite:t}`lyu2021` is $x = g(As)$: hidden proportions $s$, the *sources*, are mixed by a matrix $A$, and each channel then passes through its own curve $g_m$.
# Every fit here is *blind*: it sees only $x$. We compare four methods that learn the curves with three rivals that learn none.
#
# | Method | What it does |
# |---|---|
# | constant guess | Gives every sample the same answer |
# | no curve | Treats the data as a linear mixture |
# | power law | Applies the textbook curve of displays and cameras, $x^{2.2}$ |
# | CNAE (paper) | The paper's [constrained neural autoencoder](first_recovery.ipynb), with the settings in its text |
# | CNAE (ours) | The same, with [this library's default training](trainer.ipynb) |
# | SplineLinearizer | [Solves for the curves directly](direct_solver.ipynb), as splines |
# | Unmixer | Fits [curves, mixing and noise together](likelihood.ipynb) |
#
# This chapter's cells need [the real data](../book/running.md#real-data).

# %% tags=["hide-input", "needs-data"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import curve_fit

from cnae_book.collected import OURS, PAPER
from cnae_book.experiments.instruments import linear_dist, measured
from cnae_book.figures import instruments
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import quote
from cnae_book.instruments import MONITORS, load_monitor
from cnae_book.stored import load
from cnae_lib import CNAE, MVES, SplineLinearizer
from cnae_lib.metrics import abundance_rmse

use_style()

# %% tags=["remove-cell"]
SPLINES = "SplineLinearizer"
trials = load("instruments")
trials["warned"] = trials["warnings"].notna() | trials["codes"].notna()
warned = trials.pivot_table("warned", "method", "data", sort=False)
rmse, dist, degrees = (
    trials.pivot_table(score, "method", "data", aggfunc="median", sort=False)
    for score in ("rmse", "dist", "degrees")
)
typical = rmse.median(axis=1)
quote(
    {
        "instruments_gain": typical["no curve"] / typical[OURS],
        "instruments_none": typical["no curve"],
        "instruments_paper": typical[PAPER],
        "instruments_ours": typical[OURS],
        "instruments_power": typical["power law"],
        "instruments_machine": trials["machine"].iloc[0],
    }
)

# %% [markdown]
# ## Monitors
#
# A monitor turns three *drive values*, for red, green and blue, into light. A colorimeter measures the total light, or *luminance*, of 588 to 2,068 colour patches per monitor.
# The sources $s_1, s_2, s_3$ are the three lights, each as a share of its full strength, and $s_4 = 1 - s_1 - s_2 - s_3$ is black.
# Each drive value is an unknown function of one light. Light adds, so the luminance is linear in $s$:
#
# $$
# x_m = g_m(s_m) \quad (m = 1, 2, 3), \qquad x_4 = a_1 s_1 + a_2 s_2 + a_3 s_3 + a_4 s_4 .
# $$
#
# Channels and sources are equal in number, as in the paper. The true $s$ follows from the colorimeter's full colour reading, which no fit sees.
#
# Below, CNAE (ours) learns the curves from all the patches. The minimum-volume enclosing simplex (MVES), a linear method, then estimates $s$ for those with $s_4 \ge 0$, since only they are proportions.
# The score is the root mean square error (RMSE) of the four shares. Lower is better.

# %%
monitor = load_monitor("Dell U2718Q")
cnae = CNAE(n_components=4, rescale=True, device="cpu", random_state=0).fit(monitor.X)

X, S = monitor.on_simplex()
for name, F in [("no curve", X), ("CNAE (ours)", cnae.transform(X))]:
    error = abundance_rmse(S, MVES(n_components=4, random_state=0).fit_transform(F))
    print(f"{name}: RMSE {error:.2f}")

# %% [markdown]
# Over five monitors, the median RMSE is {glue:text}`instruments_none` with no curve, {glue:text}`instruments_paper` with CNAE (paper) and {glue:text}`instruments_ours` with CNAE (ours) ({numref}`fig-monitors`).
# The power law gives {glue:text}`instruments_power`, because monitors are built to follow it.

# %% mystnb={"figure": {"caption": "Left: a learned curve, and the measured light. Right: each method's error, with one dot for each monitor. Further left is better.", "name": "fig-monitors"}, "image": {"alt": "A learned curve passes through twelve measured points, far below a straight line. Beside it, the errors of the learned curves and of the power law lie near 0.01, and those with no curve near 0.1."}} tags=["hide-input"]
learned = rmse.loc[[OURS, SPLINES, "Unmixer"]]
assert (learned < rmse.loc["no curve"] / 5).all(axis=None), "Curves help on every monitor."
assert (rmse.loc[PAPER] < rmse.loc["no curve"] / 3).all(), "So do those of CNAE (paper)."
assert 1 < typical[OURS] / typical["power law"] < 1.5, "The power law is slightly ahead."
instruments.monitors_at_a_glance()
plt.show()

# %% [markdown]
# The power law is best on three monitors. On the Acer, which departs from it, learning the curves is better ({numref}`fig-primaries`).
# Blue is the hardest curve to learn, since it adds least to the luminance.

# %% mystnb={"figure": {"caption": "The Acer's three curves, each scaled to run from 0 to 1. Each dot is the mean of the patches in one range of drive values.", "name": "fig-primaries"}, "image": {"alt": "In three panels, the curves of CNAE (ours) and SplineLinearizer pass through the measured points, and the power law runs just below them. CNAE (paper) strays above them for blue."}} tags=["hide-input"]
assert (rmse.idxmin() == "power law").sum() == 3, "The power law wins on three monitors."
assert (learned["Acer XB271HU"] < rmse.loc["power law", "Acer XB271HU"] / 2).all(), (
    "Learned curves beat the power law on the Acer."
)
instruments.primaries("Acer XB271HU")
plt.show()

# %% tags=["hide-input"]
rmse[list(MONITORS)].rename_axis(index=None, columns="RMSE").map("{:.3f}".format)

# %% [markdown]
# **This is an easy case.** Drive values are settings, so they have no noise. Each depends on one source only, and the three curves are alike.
#
# ## A scanner
#
# An Epson V850 scanned 2,871 printed patches, and a spectrophotometer measured their true colours. We use six channels: the scanner's red, green and blue, and the cube roots (as Lab colour defines them) of the true CIE XYZ coordinates, which are three amounts of light.
# Each channel should be a function of a mixture of those amounts.
#
# Power laws fitted to SplineLinearizer's curves have nearly the right exponents: 1.585 for the scanner, according to the data's author, and 3 for the cube roots.

# %%
scanner = measured("scanner")
splines = SplineLinearizer(n_components=4).fit(scanner.X)
straightened = splines.transform(scanner.X)

powers = [
    curve_fit(lambda x, a, b, power: a + b * x**power, x, f)[0][2]
    for x, f in zip(scanner.X.T, straightened.T, strict=True)
]
assert np.allclose(powers, [1.585] * 3 + [3] * 3, rtol=0.1), "Each power is within a tenth."
print("scanner:", np.round(powers[:3], 1), "cube roots:", np.round(powers[3:], 1))

# %% [markdown]
# These amounts are not proportions, so we score by the subspace distance, dist: 0 if the curves are undone exactly, 1 at worst.
# SplineLinearizer, whose curves Unmixer keeps here, nearly halves the dist of the power law, although that law uses exponent 3 for the cube roots. **CNAE fails here, and issues a warning.**

# %% tags=["hide-input"]
on_scanner = dist["scanner"].dropna()
assert on_scanner[[SPLINES, "Unmixer"]].max() < 0.55 * on_scanner["power law"], "They halve it."
assert on_scanner[[PAPER, OURS]].min() > on_scanner["no curve"], "CNAE is worse than no curve."
assert warned.loc[[PAPER, OURS], "scanner"].min() == 1, "CNAE warns in every trial."
on_scanner.rename_axis(None).to_frame("dist").T.map("{:.2f}".format)

# %% [markdown]
# Six mixtures of three amounts obey three linear equations. SplineLinearizer imposes all three, but CNAE imposes only one, that the corrected channels have a constant sum.
# One equation is enough for exact data, [though barely](too_many_channels.ipynb). But a scanner's colour filters are not exact mixtures of the eye's sensitivities, which define XYZ, and CNAE can absorb that small mismatch with wrong curves. The first exercise shows this.
#
# **Three of these channels derive from the truth,** so this is not a test of a scanner alone.
#
# ## Photographs
#
# Under a distant lamp, a matt surface's brightness is linear in its *normal*, the direction that it faces. So twelve photographs under twelve lamps are twelve mixtures of the normal's three components, and the normals give the shape.
#
# **These photographs are nearly linear, so we planted artificial curves.** Each picture is raised to the power $1 / \gamma$, with its own $\gamma$ drawn between 1 and 3.4, as if twelve cameras had taken them.
# We score by the mean angle between the recovered and the true normals. A blind fit finds the normals only up to an affine map, so every method gets the map that best fits the truth.
#
# On a sphere, SplineLinearizer removes most of the harm that the curves did ({numref}`fig-shapes`), and Unmixer matches it in two trials of three. CNAE (ours) changes nothing, with no warning.
# On a cat figurine, the power law has the lowest median error, though SplineLinearizer beats it in the trial pictured. Every method that learns curves warns.

# %% mystnb={"figure": {"caption": "Shape from twelve photographs with planted curves, in the first trial. Left: the recovered height, with contours. Right: the error of each pixel's normal, where darker is better. Pixels in shadow under any lamp are left out.", "name": "fig-shapes"}, "image": {"alt": "Round contours on a sphere, and the contours of a cat. Beside each are three maps of errors. The sphere's are mostly dark, and the cat's have bright patches."}} tags=["hide-input"]
sphere, cat = degrees["sphere"], degrees["cat"]
halfway = (sphere["no curve"] + sphere["as taken"]) / 2
unmixer = trials.query("data == 'sphere' and method == 'Unmixer'")["degrees"]
assert sphere[SPLINES] < halfway, "SplineLinearizer removes most of the harm."
assert (unmixer < halfway).sum() == 2, "Unmixer does in two trials."
assert np.isclose(sphere[OURS], sphere["no curve"], rtol=0.01), "CNAE (ours) changes nothing."
assert warned.loc[OURS, "sphere"] == 0, "It does not warn."
assert cat.drop("as taken").idxmin() == "power law", "The power law is best on the cat."
assert warned.loc[[PAPER, OURS, SPLINES, "Unmixer"], "cat"].min() == 1, "All warn on the cat."
instruments.shapes(["no curve", "power law", SPLINES])
plt.show()

# %% tags=["hide-input"]
degrees.rename(index={"as taken": "no curve planted"}).rename_axis(
    index=None, columns="error in degrees"
).map("{:.1f}".format)

# %% [markdown]
# ## What this shows, and what it does not
#
# A curve on each channel can be learned blind from real measurements, if the mixing beneath it is very nearly linear. On [an airborne image](moffett.ipynb), learning curves did not help.
#
# - **These tests are not independent of the methods.** The initialisation of CNAE (ours), the checks for saturated values, and Unmixer were all revised with these monitors in view, and Unmixer with the scanner too. CNAE (paper), and the solver by which SplineLinearizer fits a curve to each channel, predate all these data.
# - **Chemical sensors remain untried on real data.** Gas sensors and electrodes are a natural use of the model, but this book tests no real readings of them.
#
# :::{admonition} How the trials were run
# :class: dropdown
#
# Each entry is the median of three seeds. A seed sets a method's random start and, for the photographs, the planted powers. Every method is told that there are four sources.
# The data are scaled to lie between 0 and about 1. The results of CNAE (paper) depend on that scale. Each corrected channel is given unit variance before it is scored.
#
# On the monitors, the power law leaves the luminance as it is. Unmixer is fitted only to the patches that are proportions, and unmixes them itself. The truth decides which patches those are.
# We use the scans that their author corrected for stray light.
#
# We use every third row and column of the photographs. A pixel is in shadow if one lamp gives it under a tenth of its greatest brightness.
# The sphere's true normals follow from its outline. The cat's are not known, so its reference comes from the pictures as taken, with the lamps' directions estimated on the sphere.
#
# The monitors are from Jamesits/icc-profiles (CC BY 4.0) and Turbo-Raptor/display-profiles (MIT), and the scanner from doug3236/scanner_refl_fix (MIT). The photographs are from the University of Washington's course CSE 455, by way of NewProggie/Photometric-Stereo.
#
# Machine: {glue:text}`instruments_machine`. Regenerate with `make reproduce ONLY=instruments`.
# :::
#
# ## Try this
#
# **1.** Make the scanner's data obey the model exactly: project `straightened` on its three leading singular vectors, and apply `inverse_transform`. Does CNAE still fail? Then put back a tenth of what the projection removed.
#
# :::{admonition} Solution
# :class: dropdown solution
#
# On exact data CNAE succeeds. A tenth of the real mismatch is enough to mislead it.
# :::

# %% tags=["solution"]
U, sizes, axes = np.linalg.svd(straightened, full_matrices=False)
exact = U[:, :3] * sizes[:3] @ axes[:3]
for share in (0, 0.1):
    X = splines.inverse_transform(exact + share * (straightened - exact))
    with warnings.catch_warnings(action="ignore"):  # CNAE warns of the second fit.
        F = CNAE(4, device="cpu", random_state=0).fit_transform(X)
    print(f"mismatch times {share}: dist under 0.05: {linear_dist(U[:, :3], F) < 0.05}")

# %% [markdown]
# **2.** Many drive values are exactly 0 or 100, as if a detector had saturated. Does SplineLinearizer leave them out? What if the luminance really saturates, at 80?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# It keeps every patch, because the luminance confirms those drive values.
# A saturated luminance contradicts the other patches. SplineLinearizer then warns, and leaves out each patch with a value at a limit.
# :::

# %% tags=["solution"]
for limit in (np.inf, 80):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = SplineLinearizer(4).fit(monitor.X.clip(max=[100, 100, 100, limit]))
    print(f"limit {limit}: {len(fitted.outliers_)} patches left out, warned: {bool(caught)}")
