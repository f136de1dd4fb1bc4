# %% [markdown]
# # With noise: Tables 3 and 4
#
# {cite:t}`lyu2021` report that their constrained autoencoder (CNAE) tolerates noise. Does that reproduce?
# With the paper's formula for the signal-to-noise ratio (SNR) it does not: our errors are several times the printed ones. If we set the SNR by each channel's variance instead, most of CNAE's subspace distances match, though most of its errors in the sources stay too high.
#
# The subspace distance, *dist*, is 0 if the unknown curves are undone exactly and 1 at worst. {numref}`fig-noise` shows it for two set-ups: CNAE (paper) has the settings in the paper's text, and CNAE (authors_demo) those of the authors' demonstration code.
# MVES, linear unmixing, ignores the curves, so its dist is that of the raw data. The Bayes oracle is told the true model, and no method can beat it on average.

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import display

from cnae_book import collected
from cnae_book.collected import AUTHORS, BY_VARIANCE, NOISE_SCORES, NOISE_TABLES, OURS, PAPER, WIDE
from cnae_book.experiments.synthetic import KIND_A, ORACLE
from cnae_book.figures import comparisons
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import beside_printed, quote
from cnae_lib import CNAE
from cnae_lib.baselines.oracle import posterior_mean
from cnae_lib.datasets import make_mixture
from cnae_lib.metrics import subspace_distance

use_style()

# %% mystnb={"figure": {"caption": "Mean dist over ten Gaussian mixing matrices. Top: with the paper's formula for the SNR, the printed values lie below our oracle's mean. Bottom: with the SNR set by each channel's variance, CNAE mostly follows them.", "name": "fig-noise"}, "image": {"alt": "Four plots of dist against SNR. In the top two the dotted printed line is the lowest. In the bottom two the lines for CNAE lie close to it."}} tags=["hide-input"]
stated, inferred = collected.snr_trials("power"), collected.snr_trials("variance")
definitions = {"SNR as stated": stated, "SNR by variance": inferred}
ratios = {name: collected.over_printed(trials) for name, trials in definitions.items()}
as_oracle = stated[stated["method"] == ORACLE].assign(method="CNAE")
assert (collected.over_printed(as_oracle)["dist"] > 1).all(), (
    "In the stored trials, the printed dist is below the oracle's mean at every level."
)
assert ratios["SNR as stated"].loc[[PAPER, WIDE, AUTHORS], "dist"].min() > 1.5, (
    "In the stored trials, no set-up of the paper's matches a printed dist under its own formula."
)
shown = [PAPER, AUTHORS, "MVES", ORACLE]
comparisons.against_noise({name: t[t["method"].isin(shown)] for name, t in definitions.items()})
plt.show()

# %% [markdown]
# ## Two kinds of noise
#
# Four sources $s$, which sum to one, are mixed into five channels by a matrix $A$, and each channel is bent by a curve $g$. There are 5,000 samples.
# Gaussian noise $v$ can enter after the curves, as a sensor's does, or before them:
#
# $$
# \begin{gathered}
# x = g(As) + v \quad \text{(Table 3)}, \\
# x = g(As + v) \quad \text{(Table 4)} .
# \end{gathered}
# $$ (eq-noise)
#
# The paper defines the SNR as the mean square of the signal, over all channels, divided by the variance of the noise. Each 10 dB more divides that variance by ten.
#
# As printed, the fifth curve, $5 \tanh y - 0.3 y$, is not invertible, so we use $+0.3 y$.

# %% mystnb={"code_prompt_show": "Show a check that the printed curve is not invertible"} tags=["hide-cell"]
y = np.linspace(0, 4, 100)
assert np.diff(5 * np.tanh(y) - 0.3 * y).min() < 0, (
    "With the chapter's own settings, the fifth curve turns back."
)

# %% [markdown]
# ## The best that anyone could do
#
# Suppose that we were told $A$, $g$, the noise level, and that $s$ is uniform on the simplex.
# The estimate with the least expected squared error would then be the posterior mean, $\mathbb E[s \mid x]$.
# No function of $x$ correlates better with any combination of the sources, so on average no method has a lower dist.
#
# This estimate is the **Bayes oracle**, which we compute by importance sampling. In this small trial, with the well-conditioned matrix `KIND_A`, it is far ahead of CNAE (ours), the library's default, which gains almost nothing over the raw data.

# %%
data = make_mixture(1000, A=KIND_A, snr_db=30, random_state=0)
with warnings.catch_warnings(record=True, action="always") as caught:
    learned = CNAE(4, device="cpu", random_state=0).fit_transform(data.X)
for warning in caught:
    print(f"CNAE warns: {str(warning.message).partition('. ')[0]}.")
estimates = {
    "raw data": data.X,
    OURS: learned,
    ORACLE: posterior_mean(data.X, data.A, data.g, data.noise_std, seed=0)[0],
}
dist = {name: subspace_distance(data.S, F) for name, F in estimates.items()}
assert min(dist, key=dist.get) == ORACLE, (
    "With the chapter's own settings, the oracle has the lowest dist. It is best on average, and can lose one trial."
)
assert dist[OURS] > 0.8 * dist["raw data"], (
    "With the chapter's own settings, CNAE gains almost nothing."
)
pd.Series(dist, name="dist").round(2).to_frame()

# %% tags=["remove-cell"]
means = stated.pivot_table("dist_authors", ["noise", "snr_db"], "method")
gains = means[[PAPER, WIDE, AUTHORS]].rsub(means["MVES"], axis=0)
assert gains.xs(10, level="snr_db").abs().max(axis=None) < 0.04, (
    "In the stored trials, at 10 dB the paper's set-ups are level with the raw data."
)
assert gains.xs(40, level="snr_db").min(axis=None) > 0.05, (
    "In the stored trials, at 40 dB the paper's set-ups beat the raw data."
)
variance = stated[stated["method"].isin([PAPER, WIDE])].groupby("snr_db")["variance"].median()
assert variance[10] < variance[40] / 10, "In the stored trials, more noise means more shrinking."
quote({"variance_40": variance[40], "variance_10": variance[10]})

# %% [markdown]
# ## Gaussian matrices
#
# With the standard Gaussian matrices and the SNR that the paper describes, even the oracle's mean dist is above the printed one at every noise level.
# A Gaussian matrix usually has one combination of the sources that barely changes the data, and dist reports the worst combination. One favourable matrix, kept for all trials, could do better than the mean.
#
# CNAE still improves on the raw data at 40 dB, but gains next to nothing at 10 dB.
# No curves can make noisy channels sum exactly to one, so CNAE meets its tolerance on that sum by [shrinking its output](invertibility.ipynb#shrinking-passes-both-tests), whose median variance falls from {glue:text}`variance_40` at 40 dB to {glue:text}`variance_10` at 10 dB.
#
# :::{admonition} How dist is measured here
# :class: dropdown
#
# With five channels and four sources, the paper's formula gives 1 for any output of rank five. The authors' code measures the angle from the sources to the span of *all* the output's columns, and this chapter does the same.
# Using only the output's four leading directions is stricter.
# :::

# %% mystnb={"code_prompt_show": "Show dist from the four leading directions"} tags=["hide-cell"]
leading = stated.pivot_table("dist_uncentred", ["noise", "method"], "snr_db")
leading.map("{:.3f}".format).rename(columns="{:g} dB".format).rename_axis(columns=None)

# %% [markdown]
# ## Another definition of SNR
#
# The paper's formula counts each channel's mean as signal, though a mean says nothing about the sources. It also gives a weak channel as much noise as a strong one.
# Suppose instead that each channel's noise is set against that channel's own *variance*. The same SNR then means much less noise.
#
# This was the best of four definitions that we tried on five seeds, so we fixed a new test in advance: ten fresh seeds, every noise level, both tables, and the baselines' printed rows as well as CNAE's.
# The table counts how many of a method's eight printed values (two tables, four levels) lie within a factor of 1.5 of our mean. MSE is the mean squared error of the recovered sources, and AE and NMFR are [the paper's baselines](noise_free.ipynb#the-rivals).

# %% tags=["hide-input"]
matches = pd.concat(ratios, axis=1).map(lambda ratio: 1 / 1.5 <= ratio <= 1.5)
counts = matches.groupby("method").sum().loc[[PAPER, AUTHORS, "AE", "NMFR", "MVES"]]
assert (counts.loc[[PAPER, AUTHORS], ("SNR by variance", "dist")] > 4).all(), (
    "In the stored trials, the SNR by variance gives most of CNAE's printed distances."
)
assert (counts.loc[[PAPER, AUTHORS], ("SNR by variance", "MSE")] < 4).all(), (
    "In the stored trials, it does not give most of CNAE's printed MSEs."
)
assert counts.loc["MVES", ("SNR by variance", "dist")] == 0, (
    "In the stored trials, it does not give MVES's printed distances."
)
counts.map("{} of 8".format).rename_axis(None)

# %% tags=["remove-cell"]
control = collected.noisy_trials("channel_snr").query("definition == 'power'")
control = collected.over_printed(control)["dist"]
assert 1.5 < control.mean() < ratios["SNR as stated"].loc[AUTHORS, "dist"].mean(), (
    "In the stored trials, the fresh matrices are easier, and still miss with the paper's formula."
)
by_variance = ratios["SNR by variance"]
quote(
    {
        "snr_control": f"{control.min():.1f} to {control.max():.1f}",
        "snr_mse": "{:.1f} to {:.1f}".format(*by_variance.loc[PAPER, "MSE"].agg(["min", "max"])),
    }
)

# %% [markdown]
# The test is passed in part. The definition gives most of CNAE's printed dist, and most of that of AE and NMFR. The fresh matrices are somewhat easier than the first ten, but not enough to explain that: on them, the paper's formula still gives CNAE (authors_demo) {glue:text}`snr_control` times the printed dist.
#
# It does not explain everything. The MSE of CNAE (paper) is {glue:text}`snr_mse` times the printed one, and our dist for MVES is far below the printed one.
#
# So we infer that the paper's experiments probably had less noise than its formula implies, and that its distances are about right for that noise. We have not seen the authors' code for these tables, and another difference in the data could have the same effect.
#
# ## Table 3: noise after the curves
#
# These are the numbers behind {numref}`fig-noise`, as the mean and standard deviation of ten trials. A row uses the paper's formula unless it is marked *SNR by variance*.


# %% tags=["hide-input"]
def table(trials, noise):
    chosen = trials[trials["noise"] == noise]
    for column, score in NOISE_SCORES.items():
        # Weighting the channels does not change their span.
        rows = chosen if score == "MSE" else chosen[~chosen["method"].str.contains("weighted")]
        display(beside_printed(rows, "snr_db", column, NOISE_TABLES[noise], score.lower()))


both = pd.concat([stated, inferred.assign(method=inferred["method"] + BY_VARIANCE)])
main = both["method"].str.startswith("CNAE") & ~both["method"].str.contains("weighted")
table(both[main], "after")

# %% mystnb={"code_prompt_show": "Show the other methods"} tags=["hide-cell"]
table(both[~main], "after")

# %% [markdown]
# Among the other methods, [SplineLinearizer](direct_solver.ipynb) and [Unmixer](likelihood.ipynb) are our own. In the rows marked *weighted*, we give each transformed channel the standard deviation that it has in the data before unmixing.
#
# ## Table 4: noise before the curves

# %% tags=["hide-input"]
table(both[main], "before")

# %% mystnb={"code_prompt_show": "Show the other methods"} tags=["hide-cell"]
table(both[~main], "before")

# %% [markdown]
# ## Two explanations that fail
#
# **A larger matrix.** We infer that the noise-free tables [use one](noise_free.ipynb#with-the-matrix-redrawn). We scaled Gaussian matrices by 1, 5 and 10, with sources either uniform on the simplex or uniform numbers divided by their sum.
# None of the six combinations gives the baselines' printed scores at 40 dB.

# %% mystnb={"code_prompt_show": "Show the baselines' scores, over those of Table 3"} tags=["hide-cell"]
families = collected.family_ratios()
assert np.abs(np.log(families)).max(axis=1).min() > np.log(1.5), (
    "In the stored trials, no combination fits."
)
families.rename(columns={"mse": "MSE"}).rename_axis(columns=[None, None]).map("{:.2f}".format)

# %% [markdown]
# **A well-conditioned matrix.** We built one, `KIND_A`, that is equally sensitive to every combination of the sources.
# With it CNAE (ours) beats Table 4's dist, but even the oracle misses Table 3's up to 30 dB.

# %% mystnb={"code_prompt_show": "Show dist with that matrix, over CNAE's printed dist"} tags=["hide-cell"]
fixed = collected.noisy_trials().query("matrix == 'fixed'").groupby("method")
over = {
    method: collected.over_printed(fixed.get_group(method).assign(method="CNAE")).loc[
        "CNAE", "dist"
    ]
    for method in (OURS, ORACLE)
}
assert (over[OURS]["before"] < 1).all(), "In the stored trials, CNAE (ours) beats Table 4."
assert (over[ORACLE]["after"] > 1).tolist() == [True, True, True, False], (
    "In the stored trials, the oracle misses Table 3 up to 30 dB."
)
pd.DataFrame(over).map("{:.2f}".format).rename_axis(["noise", "SNR (dB)"])

# %% [markdown]
# ## What this shows, and what it does not
#
# CNAE tolerates mild noise, but it does not remove noise. Each of its curves sees one noisy channel, while the oracle pools all five.
# The paper gives neither its matrix nor its sources, so our comparison rests on the Gaussian matrices that its text describes.
#
# Regenerate with `make reproduce ONLY="noisy channel_snr families"`.

# %% [markdown]
# ## Try this
#
# **1.** Remove `A=KIND_A` from the small trial, and pass `n_channels=5, n_components=4`. Compare a few seeds.
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Even the oracle does worse, and its dist varies widely from one matrix to the next. It tends to rise as the mixed simplex thins, measured by its shortest axis over its longest.
# :::


# %% tags=["solution"]
def oracle_dist(trial):
    estimate = posterior_mean(trial.X, trial.A, trial.g, trial.noise_std, seed=0)[0]
    return subspace_distance(trial.S, estimate)


for seed in range(3):
    drawn = make_mixture(200, n_channels=5, n_components=4, snr_db=30, random_state=seed)
    axes = np.linalg.svd(drawn.A - drawn.A.mean(axis=1, keepdims=True), compute_uv=False)
    print(f"seed {seed}: ratio {axes[2] / axes[0]:.2f}, oracle's dist {oracle_dist(drawn):.2f}")

# %% [markdown]
# **2.** Double `KIND_A`. The curves bend more: does the oracle improve or suffer?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Hardly either. It knows the curves, so a bend costs it nothing in itself, and the noise grows with the signal, since their ratio is fixed. It loses only where a curve has gone flat.
# :::

# %% tags=["solution"]
for factor in (1, 2):
    scaled = make_mixture(200, A=factor * np.array(KIND_A), snr_db=30, random_state=0)
    print(f"{factor} times KIND_A: oracle's dist {oracle_dist(scaled):.2f}")
