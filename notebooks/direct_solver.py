# %% [markdown]
# # Solving it directly
#
# [CNAE's trainer](trainer.ipynb) gets nearly all of the way by solving for its starting weights, so do we need networks at all?
# No: with splines the criterion takes a few dozen small linear solves, and asking for a plane in place of one sum removes the limit on the number of channels.
#
# From here on the methods are this book's, and not those of either paper. The symbols are on the [notation page](../book/notation.md).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.linalg import block_diag, null_space
from scipy.stats import zscore

from cnae_book.collected import noise_free_trials, speedups
from cnae_book.experiments.theory import FOUR_CHANNELS_A
from cnae_book.figures import beyond, recovery
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import number, quote
from cnae_book.stored import load
from cnae_lib import SplineLinearizer
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.linearize.splines.per_channel import gauss_newton_step
from cnae_lib.metrics import subspace_distance
from cnae_lib.theory import check_identifiability, counterexample, curvature_matrix

use_style()

# %% [markdown]
# ## A first run
#
# {class}`~cnae_lib.SplineLinearizer` takes the place of `CNAE`, and straightens the demo instance ({numref}`fig-splines`). As before, *dist* is the distance from the true subspace, from 0 to 1.

# %% mystnb={"figure": {"caption": "The demo instance before and after the spline solver.", "name": "fig-splines"}, "image": {"alt": "Three panels, each with a curved dashed line and a straight solid line."}}
data = make_demo(5000, random_state=0)
model = SplineLinearizer(n_components=3)
F = model.fit_transform(data.X)

assert subspace_distance(data.S, F) < 5e-4, (
    "With the chapter's own settings, the splines straighten the demo instance."
)
assert np.allclose(model.inverse_transform(F), data.X, rtol=0, atol=1e-10), (
    "With the chapter's own settings, the inverse is exact."
)
recovery.compositions(data, {"SplineLinearizer": F})
plt.show()

# %% [markdown]
# There is no decoder. Each learned $f_m$ rises strictly, so it is inverted exactly, and past the data it goes on in a straight line.
# The middle panel falls because it shows $f_2 \circ g_2$, and $g_2$ falls.
#
# ## Ask for a plane
#
# A linear mixture of $K$ proportions lies in a plane of $K - 1$ dimensions.
# So we give each $f_m$ unit variance, and minimise the variance that lies off the best such plane:
#
# $$
# \min_{f,\, P} \ \sum_{m,n} P_{mn} \operatorname{Cov}(f_m, f_n) ,
# $$ (eq-rank)
#
# where $P$ projects onto the plane's $M - K + 1$ normals.
# With $M = K$ there is one normal, and this is the paper's constant sum.
# The idea goes back to the nonmetric factor analysis of {cite:t}`kruskal1974`, and Lyu and Fu themselves went on to study a criterion of this kind {cite:p}`lyu2022`.
#
# **Why this escapes [Theorem 3](too_many_channels.ipynb).** One sum is one relation between the channels, however many there are. A plane asks for a new relation with each new channel.
# [The next chapter](theorems.ipynb#when-a-plane-forces-straight-curves) proves that this makes every composition $h_m = f_m \circ g_m$ straight, for almost every $A$ with $M \ge K \ge 3$, and gives an exact test for any given $A$.
#
# Here are four bent channels that already meet the paper's one constraint. The spline solver straightens them all the same.

# %%
four = make_mixture(2000, A=FOUR_CHANNELS_A, random_state=0)
X = counterexample(four.A)(four.S @ four.A.T)
before, after = (subspace_distance(four.S, Y) for Y in (X, SplineLinearizer(3).fit_transform(X)))
assert before > 0.1 > 1e-3 > after, (
    "With the chapter's own settings, the splines undo the false solution."
)
print(f"dist falls from {before:.2f} to under 0.001")

# %% [markdown]
# ## Why it is fast
#
# Write each *derivative* $f_m'$ as a spline, with coefficients $d_m$ (in this chapter they are not offsets, and $C$ is not a bound). Positive coefficients make $f_m$ rise.
# Its centred values at the $N$ samples are then $\Phi_m d_m$, where the columns of $\Phi_m$ hold the integrals of the spline's pieces. Put these values side by side, as the $N \times M$ matrix $F(d)$.
# Each covariance is a quadratic form $d_m^\top C_{mn} d_n$, with $C_{mn} = \Phi_m^\top \Phi_n / N$, and one pass over the data builds $C$.
#
# We could now take turns between the best curves for a fixed plane and the best plane for fixed curves. That crawls, because each step is held back by the other. So we move both at once.
#
# **Tilt the plane.** Let $d^0$ be the present curves. The leading principal axes $U$ of $F(d^0)$ lie along the plane, and the others, $V$, are its normals, so that $P = V V^\top$.
# Nearby normals are $V + U T$, for a small matrix $T$, and they are still orthonormal to first order. The distances of the samples from that plane are
#
# $$
# F(d)\, (V + U T) \approx F(d)\, V + Z T, \qquad Z = F(d^0)\, U .
# $$ (eq-tilt)
#
# We have dropped only $(F(d) - F(d^0))\, U T$, a product of two small changes. Making the distances linear in the unknowns in this way is the Gauss-Newton method. The columns of $Z$ are the *scores*, the samples' present coordinates within the plane.
#
# **Eliminate the tilt.** For any $d$, finding the $T$ that makes {eq}`eq-tilt` shortest is a linear regression on the scores. With $\Pi_Z$ the projector onto their span, what it leaves is
#
# $$
# \min_T \big\| F(d)\, V + Z T \big\|^2 = \big\| (I - \Pi_Z)\, F(d)\, V \big\|^2 .
# $$
#
# **Write it in the coefficients.** That squared norm is the trace of $P\, F^\top (I - \Pi_Z)\, F$, and column $m$ of $F$ is $\Phi_m d_m$.
# Divide by $N$, put $(C_Z)_{mn} = \Phi_m^\top \Pi_Z \Phi_n / N$, and add a quadratic penalty on rough curves, whose weight $\lambda$ is not a multiplier here. The step is
#
# $$
# \min_d \ \sum_{m,n} P_{mn}\, d_m^\top \big(C - C_Z\big)_{mn} d_n + \lambda\, \text{roughness}(d) .
# $$ (eq-gauss-newton)
#
# So the tilt has cost nothing but the subtraction of $C_Z$, the part of $C$ that the scores explain.
#
# **Hold the variances.** To first order, $d_m^\top C_{mm} d_m = 1$ is the linear condition $d_m^\top C_{mm} d_m^0 = 1$.
# Write these $M$ conditions as $E^\top d = \mathbf 1$, and the quadratic {eq}`eq-gauss-newton` as $d^\top H d$.
# At the minimum, the gradient is a combination of the columns of $E$. With a Lagrange multiplier $\mu_m$ for each channel, the whole step is therefore one linear system:
#
# $$
# \begin{pmatrix} H & E \\ E^\top & 0 \end{pmatrix} \begin{pmatrix} d \\ \mu \end{pmatrix} = \begin{pmatrix} 0 \\ \mathbf 1 \end{pmatrix} .
# $$
#
# In the code, `scores @ scores.T` is $C_Z$.
#
# ```{literalinclude} ../cnae_lib/linearize/splines/per_channel.py
# :pyobject: gauss_newton_step
# ```
#
# To check the derivation, we solve for $d$ and $T$ together, by plain least squares on the samples, with powers of $x_m$ as the basis.
# Each step agrees with the library's. The table compares the variance that is left off the plane when the tilt is allowed, and when it is held at zero.

# %% tags=["hide-input"]
Phi = zscore(zscore(make_mixture(300, 4, 3, random_state=0).X).T[..., None] ** np.arange(1, 6), 1)
C = np.hstack(Phi).T @ np.hstack(Phi) / 300


def values(d):
    return np.einsum("mnp,mp->nm", Phi, d)


def joint_step(d0, tilt):
    V, U = np.hsplit(np.linalg.eigh(np.cov(values(d0).T)).eigenvectors, 2)
    # Changes of d that keep each variance to first order, and then the entries of T.
    allowed = null_space(block_diag(*np.einsum("mnp,nm->mp", Phi, values(d0))))
    by_curves = np.einsum("mnp,mv->nvmp", Phi, V).reshape(600, -1) @ allowed
    by_tilt = np.kron(values(d0) @ U, np.eye(2))
    change = np.linalg.lstsq(np.hstack([by_curves, tilt * by_tilt]), -(values(d0) @ V).ravel())[0]
    return d0 + (allowed @ change[: allowed.shape[1]]).reshape(d0.shape)


left = {"with the tilt": [], "plane held": []}
for name, tilt in zip(left, (1, 0), strict=True):
    d = np.eye(5)[[0, 0, 0, 0]]
    for _ in range(6):
        left[name].append(np.linalg.eigvalsh(np.cov(values(d).T))[:2].sum())
        moved = joint_step(d, tilt)
        if tilt:
            assert np.allclose(
                moved, gauss_newton_step(C, block_diag(*d).T, 2, 0 * C), atol=1e-6
            ), "With the chapter's own settings, the joint step is the library's."
        d = moved / values(moved).std(axis=0)[:, None]
assert left["with the tilt"][3] < left["plane held"][5], (
    "With the chapter's own settings, three steps with the tilt beat five without."
)
pd.DataFrame(left).rename_axis("step").T.map(number)

# %% [markdown]
# Three more things make it a solver.
#
# - **A path.** $\lambda$ falls in steps, so the curves go from nearly straight to nearly unpenalised, each solution starting from the last. We measure each one's distance from its plane [in the data's own units](trainer.ipynb#when-to-stop-and-what-to-keep), where a curve cannot lower it by compressing errors, and keep the smoothest within 1% of the best.
# - **Monotonicity.** A step that makes a slope negative is projected back, by non-negative least squares.
# - **Pivots.** The system's cost is cubic in the number of channels, so only $K + 6$ channels, chosen by QR with column pivoting, are solved together. Each other channel is then fitted to their scores on its own.
#
# ## Time against accuracy

# %% mystnb={"figure": {"caption": "Each trial on the demo instance, at N = 5,000. Lower left is better.", "name": "fig-frontier"}, "image": {"alt": "Five clusters of points. The spline solver is the lowest and the furthest left."}} tags=["hide-input"]
splines = load("splines")
cnae = noise_free_trials().query("n == 5000 and method.str.startswith('CNAE')")
demo = pd.concat([cnae, splines]).query("instance == 'demo'")
assert demo.query("method == 'SplineLinearizer'")["dist"].max() < 5e-4, (
    "With the chapter's own settings, every stored trial is accurate."
)
beyond.time_against_accuracy(demo)
plt.show()

# %% tags=["remove-cell"]
ratios, cost = speedups()["spline_seconds"], load("cost").query("task == 'splines'")
growth = {
    name: np.polyfit(np.log(part[name]), np.log(part["fit_seconds"]), 1)[0]
    for name, part in [("n", cost.query("M == 20")), ("M", cost.query("n == 5000"))]
}
assert max(growth.values()) < 1.2, "With the chapter's own settings, time grows about linearly."
assert ratios.min() > 10, "With the chapter's own settings, the splines are over ten times faster."
quote(
    {
        "spline_speedup": ratios.median(),
        "spline_speedups": f"{ratios.min():.0f} to {ratios.max():.0f}",
        "spline_dist": demo.query("method == 'SplineLinearizer'")["dist"].mean(),
        "spline_machine": splines["machine"].iloc[0],
        "spline_growth_n": growth["n"],
        "spline_growth_m": growth["M"],
    }
)

# %% [markdown]
# The spline solver's mean dist is {glue:text}`spline_dist` ({numref}`fig-frontier`). It takes **about {glue:text}`spline_speedup` times less CPU time** than `authors_demo` [trained by pieces](pieces.ipynb). That is the median of five seeds, each timed in one process, whose ratios run from {glue:text}`spline_speedups`.
# That preset is our own code with the authors' settings, on one CPU thread. It takes a fixed 10,000 steps, and we have not timed the authors' code, which is meant for a GPU.
#
# Its time grows as $N$ to the power {glue:text}`spline_growth_n` from 10,000 to 160,000 samples, and as $M$ to the power {glue:text}`spline_growth_m` from 100 to 1,600 channels.
#
# On 20 random instances of each size, with $N = 5{,}000$:

# %% tags=["hide-input"]
sizes = splines.query("instance == 'random'").groupby(["M", "K"], sort=False)
assert sizes["dist"].median().max() < 1e-4, (
    "With the chapter's own settings, the median trial is accurate."
)
assert sizes["dist"].max()[3, 3] <= 0.05, (
    "With the chapter's own settings, no trial fails outright."
)
conditioning = [
    np.linalg.norm(curvature_matrix(make_mixture(50, 3, 3, random_state=seed).A), -2)
    for seed in range(20)
]
assert sizes.get_group((3, 3)).set_index("seed")["dist"].idxmax() == np.argmin(conditioning), (
    "With the chapter's own settings, the worst trial is the worst conditioned."
)
columns = {
    "median dist": sizes["dist"].median(),
    "worst dist": sizes["dist"].max(),
    "CPU seconds": sizes["fit_seconds"].median(),
}
pd.DataFrame(columns).map(number)

# %% [markdown]
# The worst instance at $M = K = 3$ is the one whose $G$ is [nearest to singular](identifiability.ipynb#full-rank-is-not-the-same-as-well-conditioned).
#
# ## One curve for all channels
#
# Saturation, gamma correction and absorption bend every channel alike. `shared=True` learns that one curve, from far fewer samples.
# It works with two sources too, [unless one spectrum is a multiple of the other plus a constant](theorems.ipynb#one-shared-curve-and-two-sources), as in a dilution series.
#
# Its log-slope is a polynomial of degree 1, 2 or 3, or a free spline, chosen on held-out samples.
# As in the Box-Cox transformation, the fit is rewarded for the log of the slope, so it gains nothing by squashing the data.
#
# That reward is the right one if the noise comes before the curve. A detector's noise comes after, and biases the fit where the curve flattens.
# So the free spline is fitted a second time, on distances in the data's own units, and that fit is kept if it leaves less, and leaves what looks like white noise.

# %%
rng = np.random.default_rng(0)
S = rng.dirichlet([1, 1], 12)
transmittance = np.exp(-S @ rng.uniform(0, 3, (2, 2000)))  # A dozen spectra of two dyes.

F = SplineLinearizer(2, shared=True).fit_transform(transmittance)
before, after = subspace_distance(S, transmittance), subspace_distance(S, F)
assert before > 0.01 > 1e-3 > after, (
    "With the chapter's own settings, one shared curve straightens two dyes."
)
print(f"dist falls from {before:.2f} to under 0.001")

# %% [markdown]
# ## What this shows, and what it does not
#
# On exact data the problem is easy, once it is posed in the right variables.
# With noise, a curve on each channel is only part of the answer, and the pivots are only a few of the channels. [A later chapter](likelihood.ipynb) deals with that.
#
# Machine: {glue:text}`spline_machine`. Regenerate with `make reproduce ONLY="splines cost speed"`.

# %% [markdown]
# ## Try this
#
# **1.** Fit `make_mixture(5000, 10, 3)` with `n_components=4`. What does `residual_` say, and what does dist say?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The residual is tiny either way, but with a source too many dist is far worse. The plane has a dimension to spare, and a bend can hide in it.
# So a small residual does not show that $K$ is right. Take the least $K$ that gives one.
# :::

# %% tags=["solution"]
ten = make_mixture(5000, 10, 3, random_state=0)
for K in (3, 4):
    solver = SplineLinearizer(K).fit(ten.X)
    dist = subspace_distance(ten.S, solver.transform(ten.X))
    print(
        f"K = {K}: residual under 1e-6: {solver.residual_ < 1e-6}, dist under 1e-4: {dist < 1e-4}"
    )

# %% [markdown]
# **2.** Why can a plane not straighten a curve on each channel when $K = 2$, however many channels there are?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The plane is then a line, and every channel is a function of the one number $s_1$. For any invertible $\psi$, the curves that turn each channel into $\psi(s_1)$ put the samples on a line.
# :::

# %% tags=["solution"]
print(check_identifiability(np.random.default_rng(0).random((2000, 2))))
