# %% [markdown]
# # Separating shapes: the experiments of Szabó et al.
#
# {cite:t}`szabo2007` separate independent groups of sources that have been mixed and then bent by a curve on each channel. Do their results hold?
# Yes: their algorithm comes close to the printed errors, or beats them. With few groups its error falls only slowly as samples are added, and our refinement makes it fall faster.
#
# This chapter repeats the paper's Figs. 1 to 4 and Tables 1 and 2, with [two methods](isa_theory.ipynb) of post-nonlinear independent subspace analysis.
# **PNL-ISA (paper)** transforms each channel to be Gaussian, and then separates the groups linearly. **PNL-ISA (ours)** goes on to refine both steps by maximum likelihood.
# There are $M$ groups, $D$ sources in all, and $T$ samples.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from cnae_book import verdicts
from cnae_book.experiments.pnl_isa import OURS, PAPER, draw_groups
from cnae_book.figures import isa as figures
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import fixed_mean_sd, number, quote
from cnae_book.stored import load, load_arrays, printed
from cnae_lib import PostNonlinearISA
from cnae_lib.datasets import make_shapes, mix_sources
from cnae_lib.metrics import amari_index, global_matrix

use_style()


def named(table):
    letters = "letters, M = " + table["groups"].astype(str)
    return table.assign(problem=table["shapes"].where(table["shapes"] != "letters", letters))


trials, counted, cost = named(load("isa_accuracy")), named(load("isa_dimension")), load("isa_cost")
largest = trials.query("n == 100_000")
theirs = pd.concat(
    [
        printed("Szabo 1"),
        printed("Szabo 2").assign(setting=lambda t: "letters, M = " + t["setting"]),
    ]
).set_index("setting")

# %% [markdown]
# ## Four sets of shapes
#
# Each group of sources is a random point of one shape in {numref}`fig-isa-shapes`.
#
# - **3D-geom**: six wire frames, each turned at random.
# - **Faces**: ten drawings of our own. They stand in for the paper's "celebrities", which are a third party's cartoons, so the results are not comparable.
# - **IFS** (iterated function systems): nine fractals, each traced by applying random affine maps to one point. Successive samples are therefore dependent.
# - **Letters**: the first $M$ of the 26 Latin and 24 Greek letters, in matplotlib's DejaVu Sans.
#
# The paper does not define its shapes. We follow Szabó's Information Theoretical Estimators (ITE) toolbox, which also whitens each group.

# %% mystnb={"figure": {"caption": "The four data sets, 3,000 samples each. Whitening shears some letters, and makes the I a square. Our version of Fig. 1 of Szabó et al., with our own faces.", "name": "fig-isa-shapes"}, "image": {"alt": "Rows of small point clouds: wire frames, cartoon faces, fractals and fifty letters."}} tags=["hide-input"]
sizes = {"3D-geom": 3, "faces": 2, "IFS": 2, "letters": 2}
sets = {name: (make_shapes(name, 3000, random_state=0), d) for name, d in sizes.items()}
assert [S.shape[1] for S, _ in sets.values()] == [18, 20, 18, 100], (
    "With the chapter's own settings, the four sets have 18, 20, 18 and 100 sources."
)
figures.shapes(sets)
plt.show()

# %% [markdown]
# ## Mixing and scoring
#
# The sources $s$ are mixed by a random orthogonal matrix. Channel $i$ is then bent by the paper's Eq. (9),
#
# $$
# g_i(y) = c_i \big( a_i y + \tanh b_i y \big) + d_i ,
# $$ (eq-isa-curves)
#
# with $a_i$, $b_i$ and $d_i$ uniform on $[0, 0.5]$, $[0, 5]$ and $[0, 2]$, and a random sign $c_i$.

# %% mystnb={"figure": {"caption": "The 18 curves of one trial on the fractals, and two of its channels. Compare Fig. 3(a) and (b) of Szabó et al.", "name": "fig-isa-distortion"}, "image": {"alt": "A bundle of S-shaped curves, beside a cloud of points with no visible fractal."}}
data = mix_sources(make_shapes("IFS", 5000, random_state=0), random_state=1)
assert all(abs(np.sign(np.diff(g(np.linspace(-3, 3)))).sum()) == 49 for g in data.curves), (
    "With the chapter's own settings, every curve is monotone."
)
figures.distortion(data)
plt.show()

# %% [markdown]
# To score an estimate $\hat s$, regress it on the true sources, $\hat s \approx G s$, and cut the matrix $G$ into one block for each pair of groups.
# Let $g_{ij}$ be the sum of the absolute values in block $(i, j)$ of $G$. The *Amari index*, Eq. (8) of the paper, is
#
# $$
# r = \frac{1}{2M(M-1)} \bigg[ \sum_i \Big( \frac{\sum_j g_{ij}}{\max_j g_{ij}} - 1 \Big) + \sum_j \Big( \frac{\sum_i g_{ij}}{\max_i g_{ij}} - 1 \Big) \bigg] .
# $$ (eq-amari)
#
# It is an error: 0 when each estimated group comes from a single true one, and 1 when all are mixed equally.
#
# ```{literalinclude} ../cnae_lib/metrics.py
# :start-at: excess = sum(
# :end-at: return float(excess
# :dedent: 4
# ```
#
# In one small trial, refinement more than halves the error.

# %%
errors = {}
for refine in (False, True):
    S_hat = PostNonlinearISA(2, refine=refine, n_init=2, random_state=0).fit_transform(data.X)
    errors[refine] = amari_index(global_matrix(data.S, S_hat), 2)

assert errors[False] < 0.03, (
    "With the chapter's own settings, PNL-ISA (paper) has an Amari index below 3%."
)
assert errors[True] < errors[False] / 2, (
    "With the chapter's own settings, refinement more than halves the error."
)
print(f"Amari index: {errors[False]:.0%} with {PAPER}, and under half of that with {OURS}")

# %% [markdown]
# ## Tables 1 and 2
#
# PNL-ISA (paper) is never much worse than printed, and PNL-ISA (ours) beats every printed error where it applies. Past $D = 20$ it does not refine by default, so the two are then the same.
#
# The table gives the Amari index in percent at $T = 100{,}000$, as a mean and a standard deviation.
# We ran PNL-ISA (paper) 50 times, like the paper, and PNL-ISA (ours) 10. Our settings were chosen on other seeds.

# %% tags=["hide-input"]
scores = largest.groupby(["problem", "method"], sort=False)["amari_percent"]
means = scores.mean().unstack()
ratio = means.div(theirs["value"], axis=0).dropna(how="all")
few = ["letters, M = 2", "letters, M = 3"]

assert (ratio[PAPER].drop(few) <= 1.5).all(), (
    "In the stored trials, PNL-ISA (paper) is within 1.5 times the printed error."
)
assert (ratio[OURS].dropna() <= 1).all(), (
    "In the stored trials, refinement beats every printed error."
)
assert (means[OURS][few] <= [3, 1]).all(), (
    "In the stored trials, refinement brings two letters to 3% and three to 1%."
)
assert scores.median()[few[0], OURS] <= 1, (
    "In the stored trials, the refined median for two letters is at most 1%."
)

table = (
    scores.agg(lambda r: f"{r.mean():.3f} ± {r.std():.3f}").unstack(sort=False).fillna("the same")
)
table.insert(0, "printed", theirs.apply(lambda row: "{value:.2f} ± {sd:.2f}".format(**row), axis=1))
table.fillna("not comparable").rename_axis(index=None, columns=None)

# %% tags=["remove-cell"]
two = largest.query("problem == 'letters, M = 2'").groupby("method")["amari_percent"]
quote(
    {
        "isa_worst_ratio": f"{np.ceil(100 * ratio[PAPER].max()) / 100:.2f}",
        "isa_two_worst": two.max()[PAPER],
        "isa_two_median": two.median()[OURS],
        "isa_two_refined_worst": two.max()[OURS],
    }
)

# %% [markdown]
# The mean of PNL-ISA (paper) is at most {glue:text}`isa_worst_ratio` times the printed error.
#
# With two letters it does far better than printed. There the printed deviation exceeds the mean, so we infer that some of the paper's runs had much larger errors.
# Our worst run is {glue:text}`isa_two_worst`%.
#
# Refinement takes the median for two letters to {glue:text}`isa_two_median`%, and the worst run to {glue:text}`isa_two_refined_worst`%.
# It gains most on the wire frames, probably because they are infinitely thin, so that any leak from another group shows as blur.
#
# ## Error against the number of samples
#
# The paper reports that the error follows a power law, $r \propto T^{-c}$ with $c > 0$, which is a straight line on logarithmic axes.
# That holds from 18 to 40 sources, with $c$ near the $1/2$ that an unbiased estimator usually has. With two to four letters the error falls far more slowly, and there the paper itself expects worse results ({numref}`fig-isa-power-law`).

# %% mystnb={"figure": {"caption": "Mean Amari index against T, with fitted power laws. Our version of Fig. 2 of Szabó et al.", "name": "fig-isa-power-law"}, "image": {"alt": "Nine logarithmic plots of falling lines. The refined method lies lower, and PNL-ISA (paper) is nearly flat for two and three letters."}} tags=["hide-input"]
laws = trials.groupby(["method", "problem"])[["n", "amari_percent"]]
exponents = laws.apply(lambda runs: figures.power_law(runs)[1])
assert exponents[PAPER][few].between(0, 0.2).all(), (
    "In the stored trials, PNL-ISA (paper) improves slowly with few letters."
)
assert exponents[PAPER][["3D-geom", "IFS", "faces", "letters, M = 10"]].between(0.4, 0.65).all(), (
    "In the stored trials, c is near 1/2 from D = 18 to 40."
)
assert (exponents[OURS] > 0.3).all(), (
    "In the stored trials, the refined error keeps falling on every problem."
)
assert (exponents[OURS] - exponents[PAPER]).min() > 0, (
    "In the stored trials, refinement falls faster on every problem."
)

widest = trials.query("groups == 50").groupby("n")["amari_percent"].mean()
assert widest[5_000] > 20 * widest[20_000], (
    "In the stored trials, the error for 50 letters drops twentyfold at once."
)
figures.error_curves(trials, theirs["value"].to_dict())
plt.show()

# %% [markdown]
# A line can be fitted to any falling curve, but a power law has the *same* exponent everywhere.
# So for each run of PNL-ISA (paper) we also measure $c$ at both ends of the range. The table gives means and standard deviations over the 50 runs.

# %% tags=["hide-input"]
by_run = named(verdicts.exponents(trials.query("method == @PAPER")).reset_index())
by_problem = by_run.groupby("problem")[["overall", "first", "last"]]
slowing = by_problem.mean().eval("last / first")
assert (
    slowing[["3D-geom", "IFS", "faces", "letters, M = 10", "letters, M = 20"]]
    .between(1 / 1.5, 1.5)
    .all()
), "In the stored trials, the exponent is steady from D = 18 to 40."
assert slowing["letters, M = 4"] < 0.5, "In the stored trials, it levels off for four letters."
spans = {"overall": "all T", "first": "T from 1,000 to 5,000", "last": "T from 20,000 to 100,000"}
table = by_problem.agg(fixed_mean_sd).loc[trials["problem"].unique()]
table.rename(columns=spans).rename_axis(index=None, columns="c")

# %% [markdown]
# - **With four letters** the error levels off. With three it falls slowly, and the runs vary too much to tell whether $c$ is steady. A mixture of so few sources is far from Gaussian, so making it Gaussian leaves a bias, {eq}`eq-isa-bias`, at any $T$. PNL-ISA (ours) keeps improving over this range.
# - **With two letters** our 50 runs show no significant fall. When we extended this problem alone to 200 runs, a slight fall became significant. That extension was made after seeing the result, so the book does not count it.
# - **With 50 letters** no one exponent applies. The separation fails outright up to 5,000 samples, and then succeeds. The paper reports the same, and asks for at least 10,000.

# %% tags=["hide-input"]
fifty = trials.query("groups == 50").groupby("n")["amari_percent"].agg(fixed_mean_sd)
fifty.rename("T = {:,}".format).to_frame("letters, M = 50").rename_axis("Amari index, %").T

# %% [markdown]
# ## What the estimates look like
#
# A *Hinton diagram* draws each entry of $G$ as a square whose area is its size.
# In {numref}`fig-isa-hinton`, each row and column of blocks has one large block, so the groups are separated.

# %% mystnb={"figure": {"caption": "G for PNL-ISA (paper) at T = 100,000 and the first seed. Blue is positive and orange negative. Compare Fig. 3(c) of Szabó et al.", "name": "fig-isa-hinton"}, "image": {"alt": "Three grids, each with one block of large squares in every row and column."}} tags=["hide-input"]
kept = {
    (row.shapes, row.method): load_arrays("isa_accuracy", row.trial)
    for row in largest.query("keep").itertuples()
}
shown = ("IFS", "3D-geom", "faces")
matrices = {name: (kept[name, PAPER]["G"], sizes[name]) for name in shown}
assert all(amari_index(G, d) < 0.01 for G, d in matrices.values()), (
    "In the stored trials, each G is a block permutation to within 1%."
)
figures.hintons(matrices)
plt.show()

# %% [markdown]
# The Amari index measures only the linear part of the error.
# {numref}`fig-isa-recovered` shows the rest: PNL-ISA (paper) leaves each channel slightly bent, which blurs the shapes, and refinement sharpens them.

# %% mystnb={"figure": {"caption": "The recovered groups from the same trials, 2,500 samples each. Order and orientation are arbitrary. Compare Fig. 3(d) and (e) of Szabó et al.", "name": "fig-isa-recovered"}, "image": {"alt": "Fractals, wire frames and faces in pairs of rows, slightly blurred above and sharp below."}} tags=["hide-input"]
assert all(
    amari_index(kept[name, OURS]["G"], d) < amari_index(G, d) for name, (G, d) in matrices.items()
), "In the stored trials, refinement improves all three sets."
figures.shapes(
    {
        f"{name}: {method}": (kept[name, method]["S"], sizes[name])
        for name in shown
        for method in (PAPER, OURS)
    }
)
plt.show()

# %% [markdown]
# ## How many sources are there?
#
# The paper also shows that $D$ can be read from the data, and that holds too.
# Observe the $D$ sources through $2D$ channels. Once each channel is made Gaussian, the covariance should have $D$ large eigenvalues and $D$ near zero.
# `n_components="auto"` looks for the steepest drop:
#
# ```{literalinclude} ../cnae_lib/isa/grouping.py
# :pyobject: dimension_at_gap
# ```
#
# A weak source's eigenvalue can lie below that drop, as [in speech](cocktail_party.ipynb#real-sentences). So PNL-ISA (ours) also tries up to two extra groups, and keeps them if all are independent and not Gaussian.
# Here six sources are found in twelve channels, and refinement separates them better than the paper's algorithm.

# %%
wide = mix_sources(make_shapes("letters", 5000, 3, random_state=0), n_channels=12, random_state=1)
model = PostNonlinearISA(2, n_components="auto", n_init=2, random_state=0)
unrefined = PostNonlinearISA(2, n_components="auto", refine=False, random_state=0)
ours, papers = (
    amari_index(global_matrix(wide.S, fit.fit_transform(wide.X)), 2) for fit in (model, unrefined)
)
assert ours < papers / 2, "With the chapter's own settings, refinement more than halves the error."
model.n_components_

# %% mystnb={"figure": {"caption": "Eigenvalues after gaussianization, at T = 10,000: the mean and the range over the runs. The dotted line lies just after the true D. Our version of Fig. 4 of Szabó et al.", "name": "fig-isa-spectra"}, "image": {"alt": "Four plots of eigenvalues, each with a cliff halfway along."}} tags=["hide-input"]
spectra = counted.groupby("problem")["eigenvalues"]
assert (counted["D_found"] == counted["D"]).all(), "In the stored trials, every run finds D."
figures.spectra(
    {name: np.loadtxt(spectra.get_group(name)) for name in ("faces", *few, "letters, M = 4")}
)
plt.show()

# %% tags=["hide-input"]
found = 1.0 * (counted["D_found"] == counted["D"])
pd.DataFrame({"share that find D": fixed_mean_sd(found), "runs": len(found)}, ["all problems"])

# %% tags=["remove-cell"]
by_size = cost.set_index(2 * cost["groups"])
race = by_size.loc[100]
quote(
    {
        "isa_counted": str(len(counted)),
        "isa_least_drop": counted["drop"].min(),
        "isa_over_fastica": race["fit_seconds"] / race["fastica_seconds"],
        "isa_over_matched": race["fit_seconds"] / race["matched_seconds"],
        "isa_machine": race["machine"],
    }
)

# %% [markdown]
# The drop alone gives the true $D$ in all {glue:text}`isa_counted` runs, 50 of each problem ({numref}`fig-isa-spectra`).
# The smallest drop is by a factor of {glue:text}`isa_least_drop`, and `"auto"` needs a factor of 5.
#
# ## Groups of unknown size
#
# The paper gives its algorithm one size for all groups. `subspace_dim` also takes a list of sizes, or `"auto"`.
# The latter starts from single sources, merges the two groups that depend most on each other, and refits, until [a test](isa_theory.ipynb#testing-independence) finds no dependence.
# `groups_` gives the group of each output.

# %%
rng = np.random.default_rng(0)
unequal = mix_sources(draw_groups([3, 2, 1], 3000, rng), random_state=rng)
PostNonlinearISA("auto", n_init=3, random_state=0).fit(unequal.X).groups_

# %% tags=["remove-cell"]
sought = load("isa_sizes").eval("right = found == sizes")
hits = sought.groupby(["sizes", "n"], sort=False)["right"].sum()
clean = sought.query("sizes == '3+2+2+1' and right and leak_percent < 1")["n"].value_counts()
quote({"isa_found": str(clean[20_000]), "isa_found_few": str(clean[500])})

# %% [markdown]
# **Groups of 3, 2, 2 and 1 are found, with under 1% of the power leaking between them, in {glue:text}`isa_found` draws of 20 from 20,000 samples, and in {glue:text}`isa_found_few` from 500.**
# This *leak* is the share of the sum of squares of $G$ outside the matching blocks. The table's first column counts right sizes, whatever the leak.
# The failures at 500 samples give no warning, since so few samples leave the test of independence little power. Use thousands.
# Each draw takes a random wire frame, two letters and a uniform or Laplacian source. The letter I is left out: it is a filled square, so its coordinates are independent.
# The last two rows have four independent sources, and show how often a fit wrongly merges them.

# %% tags=["hide-input"]
target = sought.query("sizes == '3+2+2+1' and n == 20_000")
assert target.eval("right and leak_percent < 1").mean() >= 0.9, (
    "In the stored trials, nine draws in ten are found, with under 1% of leak."
)
leaks = sought.query("right").groupby(["sizes", "n"])["leak_percent"]
table = {
    "sizes found, of 20": hits,
    "median leak when found, %": leaks.median().map(number),
    "worst, %": leaks.max().map(number),
}
pd.DataFrame(table, hits.index).fillna("").rename_axis(["true sizes", "T"])

# %% [markdown]
# ## Time and memory
#
# At $D = 100$ and $T = 100{,}000$, PNL-ISA (paper) takes {glue:text}`isa_over_fastica` times as long as scikit-learn's FastICA, which does only the linear step.
# FastICA runs to its limit of steps, because its axes can turn freely within a group. With FastICA held to our step count and single precision, the ratio is {glue:text}`isa_over_matched`.

# %% mystnb={"code_prompt_show": "Show the CPU seconds and peak memory"} tags=["hide-cell"]
assert race["fit_seconds"] <= 2 * race["fastica_seconds"], (
    "In the stored trials, the fit takes at most twice as long as FastICA."
)
assert race["peak_gb"] < 2, "In the stored trials, the fit needs less than 2 GB."
assert race["fastica_n_iter"] == 200, "In the stored trials, FastICA uses all its steps."
labels = {
    "fastica_seconds": "FastICA with its defaults, seconds",
    "matched_seconds": "FastICA with our precision and steps, seconds",
    "fit_seconds": f"{PAPER}, seconds",
    "peak_gb": f"{PAPER}, peak GB",
    "amari_percent": f"{PAPER}, Amari index in %",
    "refined_fit_seconds": "with refinement, seconds",
    "refined_peak_gb": "with refinement, peak GB",
    "refined_amari_percent": "with refinement, Amari index in %",
}
by_size[list(labels)].rename(columns=labels).T.map(number).rename_axis(columns="D")

# %% [markdown]
# Machine: {glue:text}`isa_machine`. Regenerate with `make reproduce ONLY="isa_accuracy isa_dimension isa_sizes isa_cost"`.
#
# ## What this shows, and what it does not
#
# The paper's main claims stand, even on fractals whose samples are dependent.
#
# The experiments do not test the strength of the distortion. PNL-ISA (paper) uses only the ranks of each channel's values, so any $a$, $b$ and $d$ in {eq}`eq-isa-curves` give the same result.
# That would change with noise after the curves, and these data have none.
#
# Small differences from the printed values mean little.
# Our shapes differ in detail, and the index depends on how a group is turned within its own block, because it adds absolute values.

# %% [markdown]
# ## Try this
#
# **1.** In a new cell, fit `data.X` rounded to one decimal place, as a coarse sensor would give it. How much does the error of PNL-ISA (paper) grow?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# By little. Rounding ties the ranks, which blurs each channel, but that blur is unrelated from one channel to the next. It does not move the directions of the groups, and those are all that the Amari index sees.
# :::


# %% tags=["solution"]
def papers_error(X):
    estimate = PostNonlinearISA(2, refine=False, random_state=0).fit_transform(X)
    return amari_index(global_matrix(data.S, estimate), 2)


print(f"Amari index {errors[False]:.0%} as it was, and {papers_error(data.X.round(1)):.0%} rounded")

# %% [markdown]
# **2.** Add Gaussian noise of deviation 0.05 to `data.X` instead. Which channels suffer most? Look at their curves in {numref}`fig-isa-distortion`.
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Those whose curves go flat, which have a large $b_i$ and a small $a_i$. On a flat stretch, a little noise reorders samples that were far apart.
# We compare each channel's loss, one minus the correlation of its clean and noisy ranks, with its curve's slope at $y = 1.5$.
# :::

# %% tags=["solution"]
clean = pd.DataFrame(data.X)
noisy = clean + np.random.default_rng(0).normal(0, 0.05, clean.shape)
loss = 1 - clean.corrwith(noisy, method="spearman")
slope = pd.Series([abs(g(1.51) - g(1.49)) / 0.02 for g in data.curves])
print(f"Rank correlation of the loss with the slope: {loss.corr(slope, method='spearman'):.1f}")
