# %% [markdown]
# # True proportions from a few known mixtures
#
# A blind method finds shares of the signal, and a laboratory wants shares of the sample. How many known mixtures does it take to get from one to the other?
# With twice as many known compositions as materials, {class}`~cnae_lib.Calibrator` is about level with partial least squares tuned with hindsight, over six measured sets. It needs no tuning, gives error bars, and flags samples that are unlike those it learned from.
#
# This chapter is for a reader who has prepared some samples of known composition, called *standards*, and would otherwise use a regression. [Your own data](your_data.ipynb#if-you-know-some-compositions) has the command.

# %% tags=["hide-input", "needs-data"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import gmean

from cnae_book.experiments.calibration import split, with_sulfate
from cnae_book.experiments.regressions import RIVALS
from cnae_book.figures import calibration
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import number, quote
from cnae_book.stored import load
from cnae_lib import Calibrator, Unmixer
from cnae_lib.metrics import match_components

use_style()
percent = "{:.0%}".format

# %% [markdown]
# ## Why a blind method cannot know
#
# A sample mixes $K$ materials, whose pure spectra are called *endmembers*. Its proportions $s$ are not negative and add up to one, so they lie on a *simplex*.
# A gram of fine dark powder catches more light than a gram of coarse bright one, and a gram of liver holds more RNA than a gram of lung.
# If a unit of component $k$ gives signal in proportion to $1 / w_k$, the shares of the signal are
#
# $$
# a_k = \frac{s_k / w_k}{\sum_j s_j / w_j}, \qquad \text{and so} \qquad s_k = \frac{w_k\, a_k}{\sum_j w_j\, a_j} .
# $$ (eq-weights)
#
# A spectrum is $x = g(Aa)$, where the columns of $A$ are the endmembers and $g$ is a curve that bends each value. For any positive *weights* $w$, {eq}`eq-weights` maps the simplex onto itself, and keeps each corner and side in place.
# So every choice of $w$ explains the same spectra, with the same endmembers and other proportions. More samples do not help, and nor do pure ones.
#
# One mixture that holds every component settles it, since $w_k \propto s_k / a_k$. Further mixtures deal with all that the model gets wrong.
#
# ## Three mixtures of powders
#
# We take the [clay, sulfate and basalt](real_mixtures.ipynb#powders-in-the-laboratory), and reveal the pure samples and three mixtures drawn at random. Their source does not say whether its proportions are by mass or by volume, so we call them *prepared* proportions.
# The error is the root mean square error (RMSE) on the other samples ({numref}`fig-calibrated`).

# %% tags=["nbval-ignore-output"]
X, S, known = split("powders", mixtures=3, seed=0)
names = ["clay", "sulfate", "basalt"]

model = Calibrator().fit(X[known], pd.DataFrame(S[known], columns=names))
with warnings.catch_warnings(record=True) as caught:
    found = model.predict(X[~known])
rmse = np.sqrt(np.mean((found - S[~known]) ** 2))
assert rmse < 0.04, "With the chapter's own settings, the proportions are right to 0.04."
print(f"RMSE {rmse:.2f}; foreseen from the standards: {model.calibration_error_:.2f}")
print(*(warning.message for warning in caught), sep="\n")

# %% [markdown]
# The warning names the samples that are least like the standards. [Novelty](#novelty-and-error-bars) explains it.

# %% mystnb={"figure": {"caption": "The powders that were not standards, as found blind and after calibration.", "name": "fig-calibrated"}, "image": {"alt": "On the left, points bow away from a diagonal. On the right they lie along it."}} tags=["hide-input"]
blind = Unmixer(3, random_state=0).fit(X).transform(X[~known])
blind = blind[:, match_components(S[~known], blind)]
calibration.before_and_after(S[~known], {"blind": blind, "calibrated": found}, names)
plt.show()

# %% [markdown]
# ## How it works
#
# ### One regression
#
# Fix a curve $f$, which is meant to undo $g$, and the weights, which turn the standards' proportions into signal shares. Let the rows of $F$ be the standards' values $f(x)$, and the rows of $T$ their first $K - 1$ signal shares, both centred. Least squares gives the endmembers' differences $E$, and leaves $R$:
#
# $$
# E = (T^\top T)^{-1} T^\top F, \qquad R = F - TE .
# $$ (eq-standards)
#
# The rows of $R$ are ways in which spectra vary that have nothing to do with composition: its *nuisance directions*. Let $y$ be a new sample's values, centred likewise. Least squares weighted by the inverse of $C = R^\top R + \delta I$ makes those directions count for little, and gives the sample's centred shares $t$:
#
# $$
# t = (E\, C^{-1} E^\top)^{-1} E\, C^{-1} y .
# $$ (eq-gls)
#
# The *ridge* $\delta$ stands for noise. The weights enter through $T$, and are those that make $\det C$ least, which is the same as making the standards most likely. Equation {eq}`eq-weights` then turns the shares into proportions.
#
# ### An average of many
#
# A few standards cannot choose reliably among curves and ridges, so `Calibrator` averages over the choices. Each *member* is one regression, with one entry from every row of this table.
#
# | Choice | Options |
# |---|---|
# | Curve | none, some exponentials and, if the data's range allows them, a logarithm and [Hapke's albedo](real_mixtures.ipynb#powders-in-the-laboratory) |
# | Filter along the bands | none, removing a quadratic baseline, or a smoothed derivative |
# | Brightness | fixed, or divided out of each sample |
# | Noise | the same in every band, or each band's own |
# | Weights | fitted, or equal |
# | Ridge | six sizes |
#
# The compositions are dealt into at most eight *folds*, each with all its repeats, and every member predicts each fold from the others. The 96 members of least error then vote, in proportion to that error to the power $-4$:
#
# ```{literalinclude} ../cnae_lib/calibration/ensemble.py
# :start-at: def votes(
# :end-at: return votes(importance)
# :dedent: 4
# ```
#
# The loop predicts each fold by a vote in which its own errors had no part. `calibration_error_` is the RMSE of those predictions on the mixtures, so it tests the voting as well as the members.
#
# ### Novelty and error bars
#
# A sample can be unlike the standards in two main ways. Its spectrum may lie off the space that theirs span, by a distance that chemometrics calls $Q$. Or its composition may lie far from theirs, which gives it a high *leverage*: the variance of a least-squares prediction there, in units of one standard's noise.
# This is the leverage of the predicted composition, and not of the spectrum. It is taken in Scheffé's mixture model, whose terms are the shares and their products in pairs.
#
# `novelty` is the largest of three scores, and above 1 the sample is *flagged*. For the first, $Q$ is divided by $\sqrt{1 + \text{leverage}}$. The score is 1/2 at the usual $Q$ of left-out standards, and 1 where $\log Q$ is 3.5 standard deviations above that. The second is 1 at a leverage of 25. The third is 1 where a share, before it is put on the simplex, lies five error bars below zero.
#
# An error bar starts from the error on left-out standards, widened so that two bars span Student's 95% interval. It grows with $Q$ and with leverage, is never less than the members' disagreement, and includes what the standards leave unknown about the weights. It stops at 0.5, which means that the share is unknown.
#
# ### In `Unmixer`
#
# `Unmixer.fit(X, fractions=...)` takes all samples at once, with rows of NaN for the unknown ones, and so does `--fractions`. It fits this regression, and also a [blind model](likelihood.ipynb#the-model) to which the standards add only the weights.
# The second works from one standard up. It is kept if the standards are too few for the regression, or if the blind model holds and has the smaller error.
#
# ## Against regression
#
# The rivals are partial least squares (PLS), kernel ridge regression, and alternating least squares with the standards held fixed (MCR-ALS, from pyMCR).
# Each is given raw spectra and the field's textbook transform, each of those as it is, standardised, or differentiated once or twice. Its answers are put on the simplex, and its transform and settings are **picked with hindsight**, on the test samples of each split. `Calibrator` runs with its defaults.
#
# | Set | Samples | Source |
# |---|---|---|
# | [powders](real_mixtures.ipynb#powders-in-the-laboratory) | Clay, sulfate and basalt, at every tenth wavelength | Baschetti and colleagues |
# | [oxides](real_mixtures.ipynb#powders-that-defeat-it) | Three oxide powders, at every fifth wavelength | Koirala and colleagues |
# | alcohols | 40 near-infrared spectra of methanol, ethanol and propanol, whose baselines move | CAMO's example data |
# | doughs | Fat, sucrose, flour and water in 72 biscuit doughs, none of them pure | Osborne and colleagues (1984) |
# | [tissue](real_mixtures.ipynb#tissues-a-curve-whose-truth-we-know) | RNA of three organs, at every fourteenth gene | Shen-Orr and colleagues |
# | cell lines | Read counts of 2,000 genes, in RNA mixed from three cell lines | Tian and colleagues (2019) |
#
# The standards are $2K$ compositions, with all their repeats: the pure ones, which the doughs lack, and mixtures drawn at random. A second case has ten more, or as many as leave three for testing; the cell lines have none to spare.
# In {numref}`fig-standards` and the table, the number after a set counts its known compositions. Honest error bars would have 95% of true shares within two bars, and be about as long as the RMSE.

# %% mystnb={"figure": {"caption": "Median RMSE over ten random splits, on the compositions that are not standards. The constant guess is the standards' mean composition.", "name": "fig-standards"}, "image": {"alt": "Eleven rows of marks. Calibrator's circle is leftmost for the powders, and near PLS's square in the other rows."}} tags=["hide-input"]
stored = load("calibration")
trials = stored.query("task == 'predict'").astype({"mixtures": int})
counts = trials["mixtures"] + np.where(trials["data"] == "doughs", 0, 3)  # With the pure ones.
trials = trials.assign(case=trials["data"] + ", " + counts.astype(str))
calibration.against_standards(trials.query("method == 'Calibrator' or method in @RIVALS"))
plt.show()

# %% tags=["hide-input"]
medians = trials.pivot_table("rmse", "case", "method", aggfunc="median", sort=False)
ours = trials.query("method == 'Calibrator'").eval("width = error_bar / rmse")
ours = ours.groupby("case", sort=False)
over_pls, over_best = (medians["Calibrator"] / medians[m].min(axis=1) for m in (["PLS"], [*RIVALS]))
assert 0.75 < gmean(over_pls) < 1.15, "In the stored runs, Calibrator is about level with PLS."
assert (ours["within_2"].mean() > 0.85).all(), "In the stored runs, the bars cover most values."
few = medians["Unmixer"].notna()  # Unmixer is run with 2K compositions only.
for case, rows in {"few": few, "more": ~few}.items():
    quote({f"{case}_over_pls": f"{gmean(over_pls[rows]):.2f}"})
    quote({f"{case}_over_best": f"{gmean(over_best[rows]):.2f}"})
quote({"worst_over": over_pls.max()})
pd.DataFrame(
    {
        "RMSE": medians["Calibrator"].map(number),
        "over PLS": over_pls.map("{:.2f}".format),
        "over the best rival": over_best.map("{:.2f}".format),
        "within two bars": ours["within_2"].mean().map(percent),
        "in the worst split": ours["within_2"].min().map(percent),
        "bar / RMSE": ours["width"].median().map("{:.1f}".format),
        "flagged": ours["flagged"].mean().map(percent),
    }
).rename_axis(None)

# %% [markdown]
# With $2K$ compositions, the error is {glue:text}`few_over_pls` times that of PLS as a geometric mean, and {glue:text}`few_over_best` times that of each row's best rival. With more, these ratios are {glue:text}`more_over_pls` and {glue:text}`more_over_best`. In the worst row it is {glue:text}`worst_over` times that of PLS.
#
# Two of the alcohol spectra disagree with the other repeats of their composition. As unknowns they set much of the error, and they are not always flagged.
#
# The next table has the median RMSE with $2K$ compositions for `Unmixer`, and for `Calibrator` with `curve="linear"` or `normalize=False`.

# %% tags=["hide-input"]
parts = medians[["Calibrator", "Unmixer", "no curve", "no brightness"]].dropna()
half, cost = stored.query("task == 'half_known'"), load("cost").query("task == 'calibrator'")
assert half["rmse"].median() < 0.02, "In the stored runs, two known endmembers are enough."
quote({"half_known": half["rmse"].median(), "half_blind": half["rmse_blind"].median()})
quote(
    {
        "calibrator_fit": cost.query("M == 2000")["fit_seconds"].median(),
        "calibrator_predict": cost.query("n == 100_000")["predict_seconds"].median(),
        "calibrator_machine": cost["machine"].iloc[0],
    }
)
parts.map(number).rename_axis(index=None, columns=None)

# %% [markdown]
# ## When the samples are unlike the standards
#
# Here we calibrate on clay and basalt alone, and then give the model powders that also hold 10% of sulfate.

# %% tags=["nbval-ignore-output"]
standards, compositions, samples, _ = with_sulfate(seed=0, share=0.1)
pair = Calibrator().fit(standards, compositions)
with warnings.catch_warnings(record=True) as caught:
    pair.predict(samples)
assert np.mean(pair.novelty(samples) > 1) > 0.5, "With these settings, most samples are flagged."
print(*(warning.message for warning in caught), sep="\n")

# %% [markdown]
# The table repeats that over 20 splits, and adds 20 draws of a simulated laboratory in which one thing goes wrong. `cnae_book.experiments.mishaps` defines it.
# The *gain*, *offset* and *tilt* are drifts of the instrument after the standards were measured; a tilt is a gain that changes along the spectrum. *Huddled* standards all lie within 0.05 of equal shares.
# A sample is *silently wrong* if a share misses by over 0.03 and by over three error bars, and it is not flagged. A batch has *drifted* if its median novelty is over 0.75.

# %% tags=["hide-input"]
mishaps = stored.query("task == 'mishap'").astype({"drifted": float})
columns = {"flagged": "flagged", "silent": "silently wrong", "drifted": "batches drifted"}
rates = mishaps.groupby(["method", "data"], sort=False)[list(columns)].mean()
assert (rates["silent"] <= 0.1).all(), "In the stored runs, few samples are silently wrong."
assert rates.loc["Calibrator", "flagged"]["none"] < 0.05, "In the stored runs, clean ones pass."
sizes = mishaps.query("method == 'Calibrator'").groupby("data", sort=False)[["rmse", "error_bar"]]
table = sizes.median().map(number).set_axis(["RMSE", "error bar"], axis=1)
table.join(rates.loc["Calibrator"].map(percent).rename(columns=columns)).rename_axis(None)

# %% [markdown]
# With huddled standards, or a material in traces, many samples lie outside the standards' range: leverage flags them, and their error bars grow. With pure standards alone the weights are unknown, and so the bars are at their limit.
#
# ## If you know some of the endmembers
#
# `endmembers` may have fewer rows than there are components. Those are held, and the rest are found, with or without `fractions`.
# In five simulations with two of four minerals known, and no sample over half of either, the median RMSE is {glue:text}`half_known`, against {glue:text}`half_blind` blind. These samples reach every side of the simplex, so the blind fit is good too.
#
# ## What this shows, and what it does not
#
# `Calibrator` gains most on the powders, whose mixing is far from linear. On the other sets, with $2K$ compositions, a regression with the right transform is as good or better, though in practice nobody has the hindsight to tune it.
#
# The method was developed with these six sets in view, so they are no independent test. With few standards the error bars are themselves uncertain, and in some splits they are far too short, as the table shows. A foreign material whose spectrum is a mixture of the known ones cannot be flagged.
#
# A fit to 30 standards of 2,000 bands takes {glue:text}`calibrator_fit` CPU seconds, and predicting 100,000 samples of 200 bands takes {glue:text}`calibrator_predict`. At most 100 standards take part in the vote, and 1,000 in the members' fits.
#
# Machine: {glue:text}`calibrator_machine`. Regenerate with `make reproduce ONLY="calibration cost"`.
#
# ## Try this
#
# **1.** Reveal the pure samples and only one mixture. What does `Unmixer`'s verdict ask for?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# One mixture is too few to measure the error. The verdict says so, and names the mixtures to prepare, and the unknown samples whose compositions would add most.
# :::

# %% tags=["solution", "nbval-ignore-output"]
X, S, known = split("powders", mixtures=1, seed=0)
one = Unmixer(random_state=0).fit(X, fractions=np.where(known[:, None], S, np.nan))
assert one.diagnostics_.calibration_error is None, "With one mixture, no error is measured."
print(
    *(c for c in one.diagnostics_.concerns if "standard" in c.code or "weigh" in c.code), sep="\n"
)

# %% [markdown]
# **2.** Your standards are mixtures of A with B, and of C with D. Which weights do they fix?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# By {eq}`eq-weights`, $s_j / s_k = (w_j / w_k)(a_j / a_k)$, so a mixture fixes the ratios among its own components. You have $w_A / w_B$ and $w_C / w_D$, and nothing joins the pairs. One mixture of B with C would. Until then, the fit raises the concern `unweighed`, and its error bars are wide.
# :::
