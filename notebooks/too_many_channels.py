# %% [markdown]
# # Too many channels
#
# {cite:t}`lyu2021` undo unknown curves on the channels of a mixture by making the corrected channels sum to one. Their Theorem 3 claims that this can fail with many channels, such as four channels for three sources.
# The theorem holds. Their remedy, one constraint for each group of channels, works too, but overlapping groups need a repair.

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.linalg import null_space

from cnae_book.experiments.theory import FOUR_CHANNELS_A
from cnae_book.figures import identifiability as figures
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import mean_sd
from cnae_book.stored import load, load_arrays
from cnae_lib import CNAE
from cnae_lib.datasets import make_mixture
from cnae_lib.metrics import subspace_distance
from cnae_lib.theory import counterexample, curvature_matrix
from cnae_lib.theory.identifiability import edges, free_slopes

use_style()
data = make_mixture(2000, A=FOUR_CHANNELS_A, random_state=0)
Y = data.S @ data.A.T

# %% [markdown]
# We observe $M$ channels $x_m = g_m(y_m)$, where $g_m$ is an unknown curve and a matrix $A$ mixes $K$ sources into $y = As$. The sources lie on the *simplex*: they are non-negative and sum to one.
# Corrections $f_m$ are *feasible* if they are invertible and $\sum_m f_m(x_m) = 1$ on the whole simplex.
# Our example adds a fourth channel to the *demo instance*, the 3 × 3 problem of the authors' demonstration code.
#
# ## A false solution
#
# ```{prf:theorem} Theorem 3 of Lyu and Fu
# :nonumber:
#
# If $M > K(K-1)/2$, then for almost every $A$ there is a feasible $f$ for which the $h_m = f_m \circ g_m$ are not all straight.
# ```
#
# *Straight* means affine. We call such an $f$ a *false solution*.
# Subtract the last column of $A$ from the others to get the *edges* $b_i$, the columns of $B$.
# [Differentiating the constraint twice](identifiability.ipynb#no-other-solution-exists) gives $G h'' = 0$, where $h''$ lists the $M$ second derivatives. The $K(K-1)/2$ rows of $G$ are the entrywise products of two edges, equal or different.
# Here $G$ has more columns than rows, so $G \iota = 0$ for some vector $\iota \ne 0$. Quadratic terms with the weights $\iota_m$ therefore cancel in the sum.

# %% mystnb={"code_prompt_show": "Show a numerical check that the quadratic terms cancel"} tags=["hide-cell"]
# Measure each channel from its value at the simplex's centre, and weight its square by iota.
(iota,) = null_space(curvature_matrix(data.A)).T
assert np.allclose((Y - data.A.mean(axis=1)) ** 2 @ iota, 0), (
    "With the chapter's own settings, four bends cancel."
)
print("The squares cancel with the weights", (iota / iota[0]).round(2))

# %% [markdown]
# To make the curves invertible, add linear terms that also cancel. Let $u_m$ be $y_m$ minus its value at the centre of the simplex, and take the parabolas
#
# $$
# \begin{gathered}
# h_m = \frac1M + c_m u_m + \iota_m u_m^2 , \\
# G \iota = 0, \quad B^\top c = 0 .
# \end{gathered}
# $$ (eq-parabolas)
#
# If the slopes $c$ are large enough, no parabola turns within its channel's range.
#
# :::{admonition} Proof
# :class: dropdown
#
# Let $v_i = s_i - 1/K$ for $i < K$, so that $u_m = \sum_i b_{mi} v_i$. Then
#
# $$
# \sum_m h_m = 1 + \sum_i v_i \sum_m c_m b_{mi} + \sum_{i,j} v_i v_j \sum_m \iota_m b_{mi} b_{mj} .
# $$
#
# The inner sums are the entries of $B^\top c$ and of $G \iota$, so the total is 1.
#
# For $c$, take a multiple of the vector $\tau$ of [Lemma 1](identifiability.ipynb#a-solution-exists), which has $A^\top \tau = \mathbf 1$ and no zero entry. The lemma applies because $M > K(K-1)/2 \ge K - 1$, and $\tau^\top b_i = 1 - 1 = 0$.
# A large multiple has $|c_m| > 2\, |\iota_m u_m|$ on the whole range of every channel, so no slope $c_m + 2 \iota_m u_m$ changes sign.
# Then $f_m = h_m \circ g_m^{-1}$ is feasible, and $h_m$ is bent wherever $\iota_m \ne 0$.
# :::
#
# {func}`~cnae_lib.theory.counterexample` builds these parabolas, whose slopes vary up to tenfold along a curve ({numref}`fig-parabolas`).
# We score curves by *dist*, the subspace distance between outputs and sources: 0 if they are undone exactly, 1 at worst.
# On the site, a slider scales $\iota$: dist grows, while the sum along the simplex's sides stays at one.
#
# :::{admonition} The code that builds them
# :class: dropdown
#
# ```{literalinclude} ../cnae_lib/theory/false_solutions.py
# :start-at: "# Along each curve"
# ```
# :::

# %% mystnb={"figure": {"caption": "Four invertible curves that sum to one on the whole simplex, beside dashed straight lines.", "name": "fig-parabolas"}, "image": {"alt": "Four monotone parabolas, each beside a dashed straight line. On the site, a second panel shows their values along the simplex's sides, and their constant sum."}}
h = counterexample(data.A)
assert np.abs(h(Y).sum(axis=1) - 1).max() < 1e-10, (
    "With the chapter's own settings, the parabolas sum to one."
)
assert subspace_distance(data.S, h(Y)) > 0.1, (
    "With the chapter's own settings, the false solution is far from the truth."
)

grid = np.linspace(data.A.min(axis=1), data.A.max(axis=1), 200)
assert (np.abs(np.sign(np.diff(h(grid), axis=0)).sum(axis=0)) == 199).all(), (
    "With the chapter's own settings, each parabola is monotone."
)
figures.channel_curves({"counterexample": (range(4), grid, h(grid))})
plt.show()

# %% [markdown]
# The paper's proof has a sign error. It writes the parabolas as $\iota_m (y + c_m)^2 + \beta_m$, and requires this shift $c_m$ to lie outside the channel's range, although the turning point is $-c_m$.
# The proof still works, because it later takes $|c_m|$ large.

# %%
y, shift = np.linspace(1, 3, 101), -2
turn = y[np.argmin((y + shift) ** 2)]
assert shift < y.min() < turn < y.max(), (
    "With the chapter's own settings, the printed test lets a turning parabola pass."
)
print(f"c = {shift} is outside the range from 1 to 3, yet the parabola turns at {turn:g}.")

# %% [markdown]
# ## Does training find a false solution?
#
# It can, as Fig. 5 of the paper reports. We train CNAE, the paper's constrained neural autoencoder, with one constraint on all four channels, and then on two subsets of three.
# CNAE (authors_demo), with the settings of that demonstration code, straightens each subset but not all four ({numref}`fig-five`).

# %% mystnb={"figure": {"caption": "The curves h from one run of CNAE (authors_demo) on 5,000 samples, as in the paper's Fig. 5. Dashed lines are straight.", "name": "fig-five"}, "image": {"alt": "Three rows of curves. The top row is bent and the lower two are straight."}} tags=["hide-input"]
trials = load("four_channels")
subsets = {"all four": (0, 1, 2, 3), "1, 2, 3": (0, 1, 2), "1, 3, 4": (0, 2, 3)}
trials["channels"] = trials["channels"].map({str(v): name for name, v in subsets.items()})
theirs = trials.query("method == 'CNAE (authors_demo)'")
dist = theirs.groupby("channels")["dist"]
assert dist.min()["all four"] > 0.03 > dist.max().drop("all four").max(), (
    "With the chapter's own settings, only all four channels together fail."
)

stored = {
    row.channels: load_arrays("four_channels", row.trial)
    for row in theirs.query("seed == 0").itertuples()
}
figures.channel_curves({name: (subsets[name], a["y"], a["h"]) for name, a in stored.items()})
plt.show()

# %% [markdown]
# For each set of channels, the table gives the mean ± standard deviation of dist and of the *residual*: the variance of the outputs' sum over the sum of their variances. Lower is better.
#
# - CNAE (authors_demo) has a far larger dist on four channels, with an equally small residual. That indicates a false solution.
# - CNAE (paper) has the settings in the paper's text, with 64 hidden units, or 128 where the row says so. It does not reliably straighten channels 1, 2 and 3, so its result on four says little.
# - CNAE (ours), this library's default, trained on 2,000 samples, also does worse on four channels. The difference is smaller in the *cold* rows, which omit its least-squares initialisation.

# %% tags=["hide-input"]
runs = trials.groupby(["channels", "method"], sort=False)
table = runs[["dist", "residual"]].agg(mean_sd).assign(trials=runs.size())
table.loc[list(subsets)].rename_axis([None, None])

# %% [markdown]
# Training need not choose a false solution, but if it starts at one it can stay there.
# Below, the parabolas serve as the curves $g$, so the identity map, which CNAE (ours) tries first, is a false solution.
# The fit meets the constraint with bent curves, and the library warns:

# %%
X = h(Y)
with warnings.catch_warnings(record=True) as caught:
    single = CNAE(3, segments=None, device="cpu", random_state=0).fit(X)

assert single.residual_ < 1e-6, "With the chapter's own settings, the trainer meets the constraint."
assert subspace_distance(data.S, single.transform(X)) > 0.1, (
    "With the chapter's own settings, the bends remain."
)
print(caught[0].message)

# %% [markdown]
# ## One constraint for each segment
#
# The paper's Eq. (9) splits the channels into *segments* of $K$, each with its own constraint, which forces straight curves in each if $K \ge 3$ (its Theorem 2).
# CNAE (ours) does so, and straightens the same data. Its segments, counted from 0, are:

# %%
split = CNAE(3, device="cpu", random_state=0).fit(X)
assert subspace_distance(data.S, split.transform(X)) < 0.005, (
    "With the chapter's own settings, segments remove the bends."
)
split.segments_

# %% [markdown]
# When $K$ does not divide $M$, the paper lets segments overlap, which can leave only constant solutions.
# A segment of $K$ channels determines its slopes up to one common factor. Two segments that share two channels generally demand different ratios of those channels' slopes, so both slopes must be zero.
#
# *Free slopes* counts the slopes that can be chosen independently. Zero leaves only constant curves.

# %% tags=["hide-input"]
layouts = {
    "disjoint": (3, [[0, 1, 2], [3, 4, 5]]),
    "one channel shared": (3, [[0, 1, 2], [2, 3, 4]]),
    "two shared": (3, [[0, 1, 2], [0, 2, 3]]),
    "a ring": (3, [[0, 1, 2], [2, 3, 4], [4, 5, 0]]),
    "three shared": (4, [[0, 1, 2, 3], [1, 2, 3, 4]]),
}
rng = np.random.default_rng(0)
counts = [free_slopes(rng.standard_normal((6, K)), segments) for K, segments in layouts.values()]
assert counts == [2, 1, 0, 0, 0], (
    "With the chapter's own settings, these layouts leave these slopes."
)
pd.DataFrame(layouts, index=["K", "segments"]).T.assign(**{"free slopes": counts})

# %% [markdown]
# `CNAE` therefore gives each segment its own copy of $f_m$, which makes any overlap feasible. It outputs each channel's first copy.
#
# ## What this shows, and what it does not
#
# The limit on $M$ comes from the constraint, and not from the data.
# A linear mixture lies in a plane of $K - 1$ dimensions, so its channels satisfy $M - K + 1$ linear equations. The constraint enforces only one, and our false solution satisfies no other.
# Enforcing all of them [removes the limit](theorems.ipynb#when-a-plane-forces-straight-curves).

# %% mystnb={"code_prompt_show": "Show a numerical check of the false solution's rank"} tags=["hide-cell"]
# Each linear relation between the four channels lowers the rank of the centred data by one.
true, false = (np.linalg.matrix_rank(Z - Z.mean(axis=0), tol=1e-8) for Z in (Y, h(Y)))
assert (true, false) == (2, 3), (
    "With the chapter's own settings, the counterexample leaves the plane."
)
print(f"The mixture spans {true} dimensions, and the counterexample {false}.")

# %% [markdown]
# ## Try this
#
# **1.** With $K = 3$ and $M = 5$, find cubic curves that meet the constraint. What replaces $G$?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The sum $\sum_m \iota_m u_m^3$ is a cubic form in two variables, and has four coefficients: $\sum_m \iota_m\, b_{m1}^j\, b_{m2}^{3-j}$, for $j$ from 0 to 3.
# These four rows replace $G$. With five channels, some $\iota \ne 0$ makes all four zero. Add large enough slopes $c$, as before.
# In the same way, $M$ channels allow false solutions of every degree up to $M - 2$.
# :::

# %% tags=["solution"]
five = rng.standard_normal((5, 3))
B, U = edges(five), (data.S - 1 / 3) @ five.T
(cubic,) = null_space([B[:, 0] ** j * B[:, 1] ** (3 - j) for j in range(4)]).T
c = null_space(B.T) @ null_space(B.T).T @ np.ones(5)
c *= 2 * np.max(3 * np.abs(cubic * U**2 / c))

sums = (1 / 5 + c * U + cubic * U**3).sum(axis=1)
assert np.allclose(sums, 1), "With the chapter's own settings, the cubics sum to one."
print(f"The sum of the five cubics runs from {sums.min():.6f} to {sums.max():.6f}.")
