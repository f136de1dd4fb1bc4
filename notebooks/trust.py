# %% [markdown]
# # What Unmixer decides, and when to trust it
#
# Without ground truth, how can you tell a good unmixing from a bad one?
# {class}`~cnae_lib.Unmixer` selects its model on held-out samples, and checks, for example, that the residuals look like noise. In our tests the checks catch most bad fits and give some false alarms, but [some errors cannot be detected from the data](#where-the-checks-miss).
#
# Each sample is a spectrum of $M$ channels that mixes the pure spectra (*endmembers*) of $K$ materials, or *components*, and may be distorted by a curve. The proportions (*abundances*) sum to one, so they lie in a *simplex*: a triangle if $K = 3$.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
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
# Here are 1,000 simulated spectra from a saturating detector. `Unmixer` finds $K$ and the abundances, and passes every check.

# %%
X, S = saturated_spectra(seed=0)
model = Unmixer(random_state=0).fit(X)
assert abundance_rmse(S, model.transform(X)) < 0.02, "With these settings, the fit is right."
assert not model.diagnostics_.concerns, "With these settings, no concern is raised."
print(model.diagnostics_)

# %% [markdown]
# Next we mix three materials so evenly (Dirichlet parameter `alpha=15`) that no sample is near a side of the simplex. The fit is wrong, and failed checks raise *concerns*. Each is a string, with its name in `code` and its details in `fields`.

# %%
X, S = saturated_spectra(seed=0, alpha=15, noise=0)
model = Unmixer(n_components=3, random_state=0).fit(X)
assert abundance_rmse(S, model.transform(X)) > 0.05, "With these settings, the fit is wrong."
assert model.diagnostics_.concerns, "With these settings, a concern is raised."
for concern in model.diagnostics_.concerns:
    print(f"{concern.code}: {concern}")

# %% [markdown]
# ## The rules
#
# `Unmixer` selects the simplest version of [its model](likelihood.ipynb#the-model) that no other clearly beats. From simple to flexible, the candidates have:
#
# 1. no curve;
# 2. one exponential curve, shared by all channels;
# 3. one spline, shared by all channels;
# 4. a spline for each channel, for which `Unmixer` needs [at least three components](identifiability.ipynb#why-two-sources-fail-without-noise).
#
# A shared curve needs 8 samples, and a curve for each channel needs 100. Any candidate can have a varying *brightness*, a factor that scales a whole sample. With splines, noise can enter before or after the curve.
# Candidates are fitted to three quarters of the samples, and scored by their mean log-likelihood {eq}`eq-likelihood` on the rest.
#
# We call a candidate *adequate* if its residuals are white noise, or too small to affect the abundances. If none is, candidates 1 and 2 are refitted with up to three *nuisance directions*: variation unrelated to composition, such as baseline drift. Splines and nuisance directions can overfit effects that the model omits, so candidates with them must be adequate.
#
# If the selected model is adequate, its endmembers are fitted by maximum likelihood. Otherwise they are the vertices of the smallest enclosing simplex or, with 200 samples or more, [averages of the purest samples](real_mixtures.ipynb#endmembers-that-vary) (*archetypes*), whichever has the higher likelihood.
# With few channels, [the spline solver's curves replace the selected ones](likelihood.ipynb#when-the-samples-follow-another-distribution) if the samples lie clearly closer to their surface.
# The arguments `curve`, `normalize` (for brightness) and `vertices` override these choices, as do [command-line options](../book/commands.md).
#
# An unneeded component hardly changes the likelihood, so $K$ is estimated by principal component analysis. Components are added until the residuals are white noise or, failing that, no further one sharply reduces them. Nonlinearity looks like extra components, so $K$ is lowered if a model with curves does as well with fewer. On real scenes, try neighbouring values too.
#
# :::{admonition} When one candidate clearly beats another
# :class: dropdown
#
# Each candidate is compared with the best overall, and with the best that has the same curve. Let $d_1, \dots, d_n$ be the better one's gains in log-likelihood on the held-out samples, clipped at the 3rd and 97th percentiles. The gain is clear if
#
# $$
# \operatorname{mean}(d) > 2\, \frac{\sigma}{\sqrt n} + M\, (c\, \rho + 0.001) .
# $$ (eq-lead)
#
# The first term is two standard errors. The standard deviation $\sigma$ is estimated from gains below the mean, so that a few large ones do not inflate it.
# The second term allows for residuals that are correlated across channels, which make up a fraction $\rho$ of the residual variance. The likelihood treats channels as independent, and so overstates such gains. The factor $c$ is 0.075 if the two curves are the same and 0.15 otherwise, because a spurious curve does more harm than a spurious brightness.
#
# The $K$ samples farthest apart are never held out. For speed, scores use a Gaussian prior on the abundances, and only near ties are rescored with the model's Dirichlet prior.
# :::
#
# ## The checks
#
# Each concern says what to do next. {class}`~cnae_lib.unmixer.diagnostics.Diagnostics` holds the measurements behind it, and counts the values ignored as spikes or as clipped by the detector. RMS means root mean square.
#
# | Code | Raised when |
# |---|---|
# | `components` | The estimated $K$ differs from the fitted one |
# | `missing_endmember`, `spare_endmember` | Likewise, when you supplied the endmembers |
# | `nuisance` | Likewise, with nuisance directions |
# | `dark_component` | Likewise, when brightness would explain the extra component |
# | `wrong_endmembers` | You supplied endmembers, and the abundances explain over a quarter of a nuisance factor's mean square. True nuisance has zero mean at every composition, so this one stands in for a material. Or each channel has its own curve, which can bend to meet any spectrum, and a supplied endmember is `impure`. Or holding the endmembers more than doubles the residuals, and `structure` is not raised |
# | `structure` | The residuals have a dominant direction or depend on the abundances, and an error of their size could shift the abundances by over {glue:text}`max_unexplained` |
# | `alike_channels`, `unidentified_curve` | For these endmembers, the [plane criterion](theorems.ipynb) (that the corrected data lie in a plane) does not determine the curves |
# | `impure` | A component's abundance in its purest samples is below {glue:text}`min_purity`, and uniformly distributed compositions would give ten purer samples |
# | `uncertain` | The RMS error bar exceeds {glue:text}`max_error_bar`, and `structure` is not raised |
# | `outside`, `shade` | Samples lie outside the simplex of archetypes or known endmembers. Abundances, if allowed below zero, have an RMS negative part above both {glue:text}`max_outside` and the error bar. The code is `shade` if varying brightness was not tried |
# | `outliers` | Isolated samples were excluded from the fit |
# | `unconverged` | The optimiser reached its iteration limit |
#
# ## Do the checks work?
#
# Most bad fits raise a concern, and few good fits do when the data follow the model. {numref}`fig-trust` and the table cover {glue:text}`n_kinds` test cases from `cnae_book.experiments.kinds`, with four seeds for each simulation and two for each of the eight measured data sets. All were used while developing the method, so this is not an independent test.
# We call a fit *bad* if the root mean square error (RMSE) of its abundances exceeds 0.05, and *good* if it is below 0.02. *Coverage* is the fraction of true abundances within two error bars (standard deviations) of their estimates, and should be 95%.

# %% mystnb={"figure": {"caption": "The error of each fit, and whether it raised a concern. Dotted lines mark 0.02 and 0.05.", "name": "fig-trust"}, "image": {"alt": "Many rows of marks. Circles lie at small errors, and crosses at large ones."}} tags=["hide-input"]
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
    "bad fits with a concern": f"{wrong['raised'].sum()} of {len(wrong)}",
    "good fits with a concern": f"{right['raised'].sum()} of {len(right)}",
    "good fits with a concern, if the model holds": f"{sound['raised'].sum()} of {len(sound)}",
    "coverage, if the model holds": f"{covered.median():.0%} "
    f"(median case; range {covered.min():.0%} to {covered.max():.0%})",
}
pd.Series(summary).to_frame("result")

# %% tags=["remove-cell"]
large = load("cost").query("task == 'unmixer'").iloc[0]
assert large["fit_seconds"] <= 30 * large["svd_seconds"], "In the stored run, a fit is cheap."
assert large["peak_gb"] < 1.5, "In the stored run, memory stays under 1.5 GB."
limits = ["max_unexplained", "min_purity", "max_error_bar", "max_outside"]
quote({name: f"{getattr(checks, name.upper()):g}" for name in limits})
quote(
    {
        "n_kinds": str(trials["kind"].nunique()),
        "powders_coverage": f"{trials.groupby('kind')['within_2'].min()['powders']:.0%}",
        "large_seconds": large["fit_seconds"],
        "large_machine": large["machine"],
        "svd_ratio": large["fit_seconds"] / large["svd_seconds"],
        "large_gb": large["peak_gb"],
    }
)

# %% [markdown]
# In all undetected bad fits, [a material is never absent](#where-the-checks-miss). Most concerns about good fits report something real but harmless, such as outliers or bilinear mixing (products of endmembers). The checks cannot tell whether such departures from the model affected the abundances.
#
# With 30 samples and none pure, the bars include [the doubt about each side of the simplex](likelihood.ipynb#coverage-of-the-error-bars), and `uncertain` is raised even if the fit happens to be close. Coverage can be far lower when the data do not follow the model: as low as {glue:text}`powders_coverage` on [measured powders](real_mixtures.ipynb#powders-in-the-laboratory).
#
# ## Cost
#
# Fitting and transforming 100,000 samples of 200 channels, with $K = 4$, takes {glue:text}`large_seconds` CPU seconds, or {glue:text}`svd_ratio` times as long as one thin singular value decomposition of the data. Peak memory, including that decomposition, is {glue:text}`large_gb` GB.
#
# ## Where the checks miss
#
# Passing every check does not prove that a fit is right. These errors leave no evidence in the spectra:
#
# - **A material is never absent.** If every sample holds at least 20% of it, the samples fill a smaller simplex, which fits them equally well.
# - **Signal is not proportional to mass.** A strong absorber contributes more than its fraction of the mass. [Calibrating on a few known mixtures](calibration.ipynb) corrects this.
# - **One material's spectrum varies towards another's.** It then looks like a mixture of the two.
#
# Machine: {glue:text}`large_machine`. Regenerate with `make reproduce ONLY="trust cost"`.
#
# ## Try this
#
# **1.** Keep only the samples that hold over 20% of the first material. Is any concern raised? What would correct the fit?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# None is raised, although the abundances are wrong. Only outside information, such as the pure spectra, can correct them.
# :::

# %% tags=["solution"]
X, S = saturated_spectra(seed=0, n=2000)
pure, kept = X[S.argmax(axis=0)], S[:, 0] > 0.2
errors = {}
for name, endmembers in {"blind": None, "with the pure spectra": pure}.items():
    model = Unmixer(3, endmembers=endmembers, random_state=0).fit(X[kept])
    errors[name] = abundance_rmse(S[kept], model.transform(X[kept]))
    print(f"{name}: RMSE {errors[name]:.2f}, with {len(model.diagnostics_.concerns)} concerns")
assert errors["blind"] > 0.05 > errors["with the pure spectra"], (
    "With these settings, pure spectra help."
)
