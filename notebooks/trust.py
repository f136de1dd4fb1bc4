# %% [markdown]
# # What Unmixer decides, and when to trust it
#
# With no ground truth, how can you tell a good unmixing from a bad one?
# `Unmixer` chooses its model by how well it predicts samples that it has not seen, and then checks that what the model leaves is only noise. The checks catch the failures that leave a trace in the data, at the price of some false alarms, and [miss those that leave none](#where-the-checks-miss).
#
# This chapter is for anyone about to use {class}`~cnae_lib.Unmixer` on their own data.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from cnae_book.experiments.kinds import saturated_spectra
from cnae_book.figures import beyond
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import quote
from cnae_book.stored import load
from cnae_lib import Unmixer
from cnae_lib.metrics import abundance_rmse
from cnae_lib.unmixer import checks

use_style()

# %% [markdown]
# ## A good case and a bad one
#
# Here are 1,000 spectra from a saturating detector. We do not even give the number of components.

# %%
X, S = saturated_spectra(seed=0)
model = Unmixer(random_state=0).fit(X)
assert abundance_rmse(S, model.transform(X)) < 0.02, "With these settings, the fit is right."
assert not model.diagnostics_.concerns, "With these settings, no check objects."
print(model.diagnostics_)

# %% [markdown]
# Now the same materials, so well mixed that no sample comes near a side of the simplex. The larger `alpha`, the parameter of the proportions' Dirichlet law, the more they crowd at the centre.
#
# The fit is now wrong, and raises *concerns*. Each is a string, which also has a `code` and `fields` for programs to use.

# %%
X, S = saturated_spectra(seed=0, alpha=15, noise=0)
model = Unmixer(n_components=3, random_state=0).fit(X)
assert abundance_rmse(S, model.transform(X)) > 0.05, "With these settings, the fit is wrong."
assert model.diagnostics_.concerns, "With these settings, a check objects."
for concern in model.diagnostics_.concerns:
    print(f"{concern.code}: {concern}")

# %% [markdown]
# ## The rules
#
# A *candidate* is [the model](likelihood.ipynb#the-model) with one curve from this table, and with a fixed brightness or a free one. A row names the family: no curve, one that all channels share, or one for each channel. A 1 makes the curve an exponential, and `None` leaves it a free spline. The last entry says whether the noise is added after the curve.
#
# ```{literalinclude} ../cnae_lib/unmixer/select.py
# :start-at: CURVES = (
# :end-before: MOST_NUISANCE
# ```
#
# Each is fitted to three quarters of the samples, which include the $K$ that lie farthest apart. Its score is the mean of $\log p(x)$, from {eq}`eq-likelihood`, over the other quarter.
# A candidate *holds* if what it leaves is white noise, or is too small to move the abundances. If none does, the first two rows are tried again with up to three *nuisance directions*, along which spectra vary whatever their composition, as a baseline does.
#
# **The simplest candidate wins, unless it is clearly beaten** by the best of all, or by the best with the same curve. Let $d_i$ be the better one's $\log p(x_i)$ less the simpler one's, for each of the $n$ held-out samples. The lead is clear if
#
# $$
# \operatorname{mean}(d) > 2\, \frac{\sigma}{\sqrt n} + M\, (c\, \rho + 0.001) .
# $$ (eq-lead)
#
# The first term is chance. Its $\sigma^2$ is the variance of the $d_i$, estimated from those below the mean, so that a few very large leads do not count against the better one.
# In the second, $\rho$ is the share of the misfit that the $M$ channels have in common. The density counts such misfit once in each channel, which overstates any lead. The factor $c$ is 0.075 if the two have the same curve, and otherwise 0.15, since a false curve does more harm than a false brightness.
# Flexible curves overfit model error, so all but the first two rows compete only if they hold.
#
# For speed, candidates are scored with a Gaussian law for the abundances, and close ones again with the Dirichlet law. If the winner holds, the likelihood then places its corners.
# Otherwise they are those of the smallest simplex or, from 200 samples up, [archetypes](real_mixtures.ipynb#endmembers-that-vary), whichever makes the samples more likely.
#
# The arguments `curve`, `normalize` and `vertices` overrule these choices, as do the same options of [the command](../book/commands.md).
# A shared curve needs 8 samples. A curve per channel needs 100, and $K \ge 3$, since with two sources [separate curves can fit anything](identifiability.ipynb#why-two-sources-cannot-work).
#
# The score cannot choose $K$, because a spare component costs it next to nothing. We take the fewest components that leave only white noise or, failing that, the last one that cuts the error sharply.
# Bends look like extra components, so $K$ is then lowered if curves do as well with fewer. On real scenes this is a suggestion: compare its neighbours.
#
# ## The checks
#
# {class}`~cnae_lib.unmixer.diagnostics.Diagnostics` holds the measures behind these concerns. Each concern ends by saying what to do.
#
# | Code | It is raised when |
# |---|---|
# | `components` | the estimate of $K$ is not the one that was fitted. With known endmembers the code is `missing_endmember` or `spare_endmember`, with nuisance directions it is `nuisance`, and if a brightness would explain the extra one it is `dark_component` |
# | `structure` | the misfit is not white noise (one direction is too strong, or it varies with the abundances), and a misfit of that size within the simplex's plane would move the abundances by over {glue:text}`max_unexplained` |
# | `alike_channels`, `unidentified_curve` | the fitted corners [do not force the curves to be straight](theorems.ipynb), so other curves would fit as well |
# | `impure` | a component's share of its purest samples is below {glue:text}`min_purity`, and lower than the tenth purest sample's would be if the compositions were uniform on the simplex |
# | `uncertain` | the root mean square error bar is over {glue:text}`max_error_bar`, and `structure` is not raised |
# | `outside`, `shade` | with archetypes or known endmembers, the negative abundance that samples would need has a root mean square over both {glue:text}`max_outside` and the error bar |
# | `outliers` | isolated samples were left out of the fit |
# | `unconverged` | the fit ran out of steps |
#
# The verdict also counts spiked and clipped values. The command adds concerns of its own, about the file and about samples with very large residuals.
# Known compositions bring [a few more](../book/commands.md#known-compositions).
#
# ## Do the checks work?
#
# {numref}`fig-trust` tries them on {glue:text}`n_kinds` kinds of data, which `cnae_book.experiments.kinds` defines in a few lines each. Most have four seeds, and the eight measured sets have two.
# Every kind was in view as the method was made, though with other seeds. The error is the root mean square error (RMSE) of the abundances.

# %% mystnb={"figure": {"caption": "The true error of each trial, and whether it raised a concern. The dotted lines are at 0.02 and 0.05.", "name": "fig-trust"}, "image": {"alt": "Many rows of marks. Circles lie at small errors, and crosses at large ones."}} tags=["hide-input"]
trials = load("trust").assign(raised=lambda t: t["concerns"] > 0)
wrong, right = trials.query("rmse > 0.05"), trials.query("rmse < 0.02")
assert wrong["raised"].mean() > 3 * right["raised"].mean(), (
    "In the stored runs, concerns go with large errors."
)
assert set(wrong.query("not raised")["kind"]) <= {"never under a fifth"}, (
    "In the stored runs, only one kind of large error passes."
)
beyond.concerns(trials, limits=[0.02, 0.05])
plt.show()

# %% tags=["hide-input"]
covered = trials.query("holds").groupby("kind")["within_2"].mean()
sound = right.query("holds")
assert sound["raised"].mean() < 0.1, "In the stored runs, few fits of a true model raise a concern."
assert wrong["raised"].mean() > 0.89, "In the stored runs, most bad fits do."
summary = {
    "RMSE over 0.05, with a concern": f"{wrong['raised'].sum()} of {len(wrong)}",
    "RMSE under 0.02, with a concern": f"{right['raised'].sum()} of {len(right)}",
    "the same, where the model holds": f"{sound['raised'].sum()} of {len(sound)}",
    "within two error bars, where the model holds": f"{covered.median():.0%} "
    f"(by kind, {covered.min():.0%} to {covered.max():.0%})",
}
pd.Series(summary).to_frame("trials")

# %% tags=["remove-cell"]
large = load("cost").query("task == 'unmixer'").iloc[0]
assert large["fit_seconds"] <= 30 * large["svd_seconds"], "In the stored run, a fit is cheap."
assert large["peak_gb"] < 1.5, "In the stored run, memory stays under 1.5 GB."
limits = ["max_unexplained", "min_purity", "max_error_bar", "max_outside"]
quote({name: f"{getattr(checks, name.upper()):g}" for name in limits})
quote(
    {
        "n_kinds": str(trials["kind"].nunique()),
        "large_seconds": large["fit_seconds"],
        "large_machine": large["machine"],
        "svd_ratio": large["fit_seconds"] / large["svd_seconds"],
        "large_gb": large["peak_gb"],
    }
)

# %% [markdown]
# The large errors that pass are all of one kind, "never under a fifth", which is explained [below](#where-the-checks-miss).
# Most concerns on good fits are true, but turn out harmless: four planted outliers (the *strangers*) were left out, or the mixing is not the model's, as with bilinear scattering. The checks can see such misfit, but not whether it has moved the abundances.
# The error bars are too short with 30 samples of which none is pure.
#
# ## Cost
#
# For 100,000 samples of 200 channels and $K = 4$, fitting and transforming take {glue:text}`large_seconds` CPU seconds, which is {glue:text}`svd_ratio` times as long as one thin SVD of the same matrix.
# The whole process, that SVD included, peaks at {glue:text}`large_gb` GB.
# If the SPAMS toolbox is installed, the benchmark also times its `decompSimplex` against {func}`~cnae_lib.demix.fcls`, our exact solver for the abundances given the endmembers.
#
# ## Where the checks miss
#
# Passing every check does not prove a fit right. The checks see only the data, so they miss whatever leaves no trace there.
#
# - **A material that is never absent.** If every sample holds at least a fifth of it, the samples fill a smaller simplex, and that simplex is a perfectly good answer.
# - **Shares that are not by weight.** A strong absorber takes more of the signal than of the mass. [A few known mixtures](calibration.ipynb) mend that.
# - **Variation inside the plane.** A material that varies towards another looks like a mixture of the two.
#
# Machine: {glue:text}`large_machine`. Regenerate with `make reproduce ONLY="trust cost"`.
#
# ## Try this
#
# **1.** Keep only the samples that hold over a fifth of the first material. Does any check object? What would mend the fit?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# None does, although the abundances are wrong. Only knowledge from outside can mend that, such as the pure spectra.
# :::

# %% tags=["solution"]
X, S = saturated_spectra(seed=0, n=2000)
pure, kept = X[S.argmax(axis=0)], S[:, 0] > 0.2
errors = {}
for name, endmembers in {"blind": None, "with the pure spectra": pure}.items():
    model = Unmixer(3, endmembers=endmembers, random_state=0).fit(X[kept])
    errors[name] = abundance_rmse(S[kept], model.transform(X[kept]))
    print(f"{name}: RMSE {errors[name]:.2f}, with {len(model.diagnostics_.concerns)} concerns")
assert errors["blind"] > 0.05 > errors["with the pure spectra"], "With these settings, they help."

# %% [markdown]
# **2.** Add a large spike to ten values of the first case. How much do the abundances of those samples change?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Hardly at all. The spikes lose their weight, the other 29 channels place the sample, and the verdict counts them.
# :::

# %% tags=["solution"]
X, S = saturated_spectra(seed=0)
spiked = X.copy()
spiked[np.arange(10), np.arange(10)] += 0.5
model = Unmixer(3, random_state=0).fit(spiked)
change = np.abs(model.transform(spiked) - model.transform(X)).max()
assert change < 0.02, "With these settings, spikes do not move the abundances."
print(f"{model.diagnostics_.spiked_values} spikes; the largest change is {change:.2f}")
