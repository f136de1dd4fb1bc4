# %% [markdown]
# # Scorecard
#
# This appendix to [the findings](findings.ipynb) sets the papers' main printed results beside ours, one by one.
# Of the {glue:text}`tally_all` results, {glue:text}`tally_reproduced` reproduce in one of the first three senses below, and {glue:text}`tally_not` do not reproduce.

# %% tags=["remove-input"]
from cnae_book import scorecard, verdicts
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import quote, scorecard_table

use_style()
tally = scorecard.tally()
counts = tally.sum(axis=1)
reproduced = counts[[verdicts.AS_DESCRIBED, verdicts.AS_CODED, verdicts.AS_INFERRED]].sum()
totals = {"all": counts.sum(), "reproduced": reproduced, "not": counts[verdicts.NOT_REPRODUCED]}
quote({f"tally_{name}": str(count) for name, count in totals.items()})
tally

# %% [markdown]
# The rows differ in importance, so the tally is no grade. In the tables below, *Printed* is the paper's value and *Here* is our mean ± standard deviation.
# Each result links to the chapter with its details, and [the rules](#the-rules) come last.
#
# ## Lyu and Fu
#
# CNAE is their constrained autoencoder, in three set-ups. CNAE (paper) has the settings in their text, CNAE (authors_demo) those of their demonstration code, and CNAE (ours) is this library's default.
# MVES is linear unmixing, and AE, NMFR and NHUDAE are [their other baselines](noise_free.ipynb#the-rivals). The subspace distance, dist, and the mean squared error, MSE, are both errors: lower is better.
#
# ### Without noise
#
# The results reproduce with the settings and the mixing matrix of the demonstration code, but not with the settings in the text. $N$ is the number of samples.

# %% tags=["remove-input"]
scorecard_table(scorecard.without_noise())

# %% [markdown]
# As the paper's Theorem 3 predicts, one constraint can straighten three channels of three sources, and not four.

# %% tags=["remove-input"]
scorecard_table(scorecard.four_channels())

# %% [markdown]
# ### With noise
#
# No row reproduces with the paper's formula for the signal-to-noise ratio (SNR). Most distances do if the SNR is [set by each channel's variance](noise.ipynb#another-definition-of-snr).

# %% tags=["remove-input"]
scorecard_table(scorecard.with_noise())

# %% [markdown]
# ### Moffett Field
#
# The score is the share of water found in a lake, ideally 1. CNAE scores lower than printed, and every baseline higher. Our rectangle of the lake and our bands differ from the paper's.

# %% tags=["remove-input"]
scorecard_table(scorecard.moffett())

# %% [markdown]
# ### Clustering images
#
# With ten objects CNAE beats the raw pixels, but we find no lead over principal component analysis (PCA). Accuracy, NMI and ARI are scores of clustering, and a *lead* is CNAE's score minus the rival's.
# The scores themselves depend on which objects were drawn, which the paper does not say, so we judge only leads.

# %% tags=["remove-input"]
scorecard_table(scorecard.coil())

# %% [markdown]
# ### Training
#
# Time grows with the problem as printed, and the weights do not run away. The advantage in time over NMFR does not appear with our implementations.

# %% tags=["remove-input"]
scorecard_table(scorecard.training())

# %% [markdown]
# ## Szabó et al.
#
# Their errors reproduce. The Amari index is 0 when the groups of sources are perfectly separated.
# The paper does not spell out its linear step, so these rows use [our own](isa_theory.ipynb#the-papers-algorithm). They do not use our refinement.

# %% tags=["remove-input"]
scorecard_table(scorecard.isa_errors())

# %% [markdown]
# The error follows a power law in the number of samples, except with few sources. We test that by asking whether its exponent is the same at the largest sample sizes as at the smallest. $M$ is the number of groups.

# %% tags=["remove-input"]
scorecard_table(scorecard.isa_figures())

# %% [markdown]
# ## The rules
#
# The rules are ours. A mean over at least three trials **matches** if it is at most 1.5 times a printed error, or at most 0.03 below a printed score.
# It **misses** only if its whole 95% interval fails that test. The interval is Student's, but for positive values its lower end is at least that of the geometric mean, which a mean cannot be below.
# A baseline must match from both sides, since a comparison depends on its being no better than printed. So must the exponent of a power law.
# Where a figure shows curves, *straight* means a dist of at most 0.03, and weights are *bounded* if training four times as long multiplies their norm by at most 1.5.
#
# | Verdict | Rule |
# |---|---|
# | reproduced as described | It matches with the settings in the paper's text. For CNAE these allow 64 or 128 hidden units, except in Fig. 4, whose caption says 64. |
# | reproduced with the authors' demo settings | Those settings do not match, and CNAE (authors_demo) does. |
# | reproduced with an inferred SNR | The paper's set-ups miss under its own formula for the SNR, and one matches under ours. |
# | reached only with our changes | The paper's set-ups miss, and CNAE (ours) matches. |
# | not reproduced | The paper's set-ups miss, and nothing above applies. |
# | inconclusive | The mean does not match, but its interval reaches values that would. A lead is also inconclusive if its interval includes zero, unless it misses the printed lead. |
# | not comparable | It rests on data that we do not have. |
#
# **Numbers of trials.** We use the paper's number where it gives one. Three experiments were extended after we had seen a result: [Moffett Field](moffett.ipynb#all-bands-all-methods) from 5 seeds to 40, [Gaussian matrices](noise_free.ipynb#with-the-matrix-redrawn) from 10 to 20, and [five objects](coil.ipynb#the-lead-over-the-raw-data) from 5 draws to 20.
# A fourth extension, of [two letters](isa_experiments.ipynb#error-against-the-number-of-samples) from 50 runs to 200, made a slight fall in the error significant, and is not counted. The test of the power law, and the use of the geometric mean, were chosen with results in view. Without the latter, three more rows at 40 dB would be inconclusive.
