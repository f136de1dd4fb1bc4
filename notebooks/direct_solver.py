# %% [markdown]
# # Solving it directly
#
# Do we need neural networks to undo an unknown curve on each channel of a mixture?
# No: with splines (piecewise polynomials), the problem takes a few dozen small linear solves, and a more general criterion allows any number of channels.
#
# The data are $N$ samples of $M$ channels, $x_m = g_m((As)_m)$. The $K$ proportions $s$, the mixing matrix $A$ and the curves $g_m$ are unknown.
# We seek curves $f_m$ that make each composition $f_m \circ g_m$ a straight line, not *bent*.
# {cite:t}`lyu2021`, *the paper*, train a constrained neural autoencoder, CNAE, for this. This chapter's SplineLinearizer is our own.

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
from cnae_lib.theory import counterexample, curvature_matrix

use_style()

# %% [markdown]
# ## A first run
#
# {class}`~cnae_lib.SplineLinearizer` straightens all three channels of the *demo instance*, the $3 \times 3$ problem of the authors' demonstration code ({numref}`fig-splines`).
# We score it by the subspace distance, *dist*: 0 if the curves are undone exactly, 1 at worst.

# %% mystnb={"figure": {"caption": "The demo instance before and after SplineLinearizer.", "name": "fig-splines"}, "image": {"alt": "Three panels, each with a curved dashed line and a straight solid line."}}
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
# Each learned $f_m$ is strictly increasing, so it can be inverted exactly. Beyond the range of the data it continues as a straight line.
# The middle panel slopes down because $g_2$ is decreasing.
#
# ## The plane criterion
#
# Linear mixtures of $K$ proportions lie in a *plane*, an affine subspace of $K - 1$ dimensions.
# So we give each $f_m$ unit variance, and minimise the variance perpendicular to the best-fitting plane:
#
# $$
# \min_{f,\, P} \ \sum_{m,n} P_{mn} \operatorname{Cov}(f_m, f_n) ,
# $$ (eq-rank)
#
# where $P$ projects onto the $M - K + 1$ perpendicular directions, the plane's *normals*.
# With $M = K$ there is one normal, and this is the paper's criterion, that the corrected channels have a constant sum.
# The idea goes back to the nonmetric factor analysis of {cite:t}`kruskal1974`, and {cite:t}`lyu2022` also study a criterion of this kind.
#
# A constant sum is a single equation, so [with too many channels it has bent solutions](too_many_channels.ipynb). A plane adds an equation for each added channel.
# [The next chapter](theorems.ipynb#when-a-plane-forces-straight-curves) proves that this forces straight compositions for almost every $A$ with $M \ge K \ge 3$, and tests a given $A$.
# Here SplineLinearizer straightens one such bent solution, with four channels.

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
# The criterion is quadratic in the splines' coefficients, so each step of the solver is one small linear system, whose size does not depend on $N$.
#
# Write each *derivative* $f_m'$ as a spline with coefficients $d_m$. Positive coefficients make $f_m$ increasing.
# The centred values of $f_m$ at the samples are $\Phi_m d_m$, where the columns of $\Phi_m$ hold the integrals of the spline's basis functions. These values form the columns of the $N \times M$ matrix $F(d)$.
# Each covariance is then $d_m^\top C_{mn} d_n$, with $C_{mn} = \Phi_m^\top \Phi_n / N$, and one pass over the data computes the matrix $C$ of these blocks.
#
# Alternating between the best curves and the best plane converges slowly, so we update both at once, by the Gauss-Newton method.
#
# **Tilt the plane.** Let $d^0$ be the current coefficients. The leading principal axes $U$ of $F(d^0)$ lie along the plane, and the others, $V$, are its normals, so that $P = V V^\top$.
# A slightly tilted plane has the normals $V + U T$, for a small matrix $T$. They are orthonormal to first order, and the samples' distances from that plane are
#
# $$
# F(d)\, (V + U T) \approx F(d)\, V + Z T, \qquad Z = F(d^0)\, U .
# $$ (eq-tilt)
#
# We have dropped only $(F(d) - F(d^0))\, U T$, a product of two small changes. The columns of $Z$ are the *scores*, the samples' current coordinates within the plane.
#
# **Eliminate the tilt.** For any $d$, the best $T$ in {eq}`eq-tilt` comes from a linear regression on the scores. If $\Pi_Z$ projects onto their span, the squared error of that regression is
#
# $$
# \min_T \big\| F(d)\, V + Z T \big\|^2 = \big\| (I - \Pi_Z)\, F(d)\, V \big\|^2 .
# $$
#
# **Write it in the coefficients.** That squared norm is the trace of $P\, F^\top (I - \Pi_Z)\, F$, and column $m$ of $F$ is $\Phi_m d_m$.
# Divide by $N$, put $(C_Z)_{mn} = \Phi_m^\top \Pi_Z \Phi_n / N$, and add $\lambda$ times the *roughness*, the summed squared differences of neighbouring coefficients. The step solves
#
# $$
# \min_d \ \sum_{m,n} P_{mn}\, d_m^\top \big(C - C_Z\big)_{mn} d_n + \lambda\, \text{roughness}(d) .
# $$ (eq-gauss-newton)
#
# So the tilt only subtracts $C_Z$, the part of $C$ that the scores explain.
#
# **Fix the variances.** To first order, $d_m^\top C_{mm} d_m = 1$ is the linear condition $d_m^\top C_{mm} d_m^0 = 1$.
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
# As a check, solving for $d$ and $T$ together by least squares, with a polynomial basis, gives the library's step.
# The variance off the plane, tabulated after each step, falls much faster when the plane may tilt.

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


left = {"with the tilt": [], "plane fixed": []}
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
assert left["with the tilt"][3] < left["plane fixed"][5], (
    "With the chapter's own settings, three steps with the tilt beat five without."
)
pd.DataFrame(left).rename_axis("step").T.map(number)

# %% [markdown]
# The full solver adds three things.
#
# - **A regularisation path.** $\lambda$ is lowered in steps, each fit starting from the last. We measure each fit's distance from its plane [in the data's own units](trainer.ipynb#when-to-stop-and-what-to-keep), so that flattening a curve cannot reduce it, and keep the smoothest fit whose distance is within 1% of the least.
# - **Monotonicity.** A step that makes a slope negative is projected back, by non-negative least squares.
# - **Pivot channels.** The linear system's cost is cubic in the number of channels, so only $K + 6$ of them, chosen by QR with column pivoting, are solved together. Each other channel is fitted separately to these pivots' scores.

# %% [markdown]
# ## Time against accuracy
#
# On the demo instance, SplineLinearizer has a mean dist of {glue:text}`spline_dist` ({numref}`fig-frontier`). It takes **about {glue:text}`spline_speedup` times less CPU time** than CNAE (authors_demo), which has the settings of the authors' demonstration code.
# That is the median of five separate timings, whose ratios run from {glue:text}`spline_speedups`.
# Both ran in one process on one CPU thread, and CNAE took its fixed 10,000 steps in our compiled trainer, the [piecewise-linear engine](pieces.ipynb). We have not timed the authors' own code, which is meant for a GPU.

# %% mystnb={"figure": {"caption": "Each trial on the demo instance, at N = 5,000. Lower left is better. CNAE (paper) has the settings in the paper's text, with 64 hidden units or 128. CNAE (ours) is this library's default.", "name": "fig-frontier"}, "image": {"alt": "Five clusters of points. SplineLinearizer is the lowest and the furthest left."}} tags=["hide-input"]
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
# SplineLinearizer's time grows as $N$ to the power {glue:text}`spline_growth_n` from 10,000 to 160,000 samples, and as $M$ to the power {glue:text}`spline_growth_m` from 100 to 1,600 channels.
# The method is also accurate on random Gaussian matrices. Each row summarises 20, with $N = 5{,}000$.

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
# The worst trial at $M = K = 3$ has the matrix for which bends [change the sum least](identifiability.ipynb#full-rank-is-not-the-same-as-well-conditioned).
#
# ## One curve for all channels
#
# Saturation, gamma correction and absorption apply the same curve to every channel. `shared=True` learns that one curve, from far fewer samples.
# It works with two sources too, [unless one column of $A$ is a multiple of the other plus a constant](theorems.ipynb#one-shared-curve-and-two-sources).
#
# :::{admonition} How the shared curve is fitted
# :class: dropdown
#
# The logarithm of the slope is a polynomial of degree 1, 2 or 3, or a spline, chosen on held-out samples.
# As in the Box-Cox transformation, we maximise a likelihood that includes the log of the slope, so compressing the data gains nothing.
#
# That likelihood assumes noise before the curve. A detector's noise comes after the curve, and biases the fit where the curve is flat.
# For such data, use `Unmixer(curve="shared")`, which [models that noise](likelihood.ipynb).
# :::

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
# The splines find the plane from only a few channels, and do not model noise, as [a later chapter](likelihood.ipynb) does.
#
# Machine: {glue:text}`spline_machine`. Regenerate with `make reproduce ONLY="splines cost speed"`.

# %% [markdown]
# ## Try this
#
# **1.** Fit `make_mixture(5000, 10, 3)`, which has three sources, with `n_components=4`. What happens to dist, and to `residual_`, the share of the variance off the plane?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The residual stays tiny, but dist is far worse, because bent data fit into the plane's extra dimension.
# So a small residual does not show that $K$ is right. Take the least $K$ whose residual is small.
# :::

# %% tags=["solution"]
ten = make_mixture(5000, 10, 3, random_state=0)
for K in (3, 4):
    solver = SplineLinearizer(K).fit(ten.X)
    dist = subspace_distance(ten.S, solver.transform(ten.X))
    print(
        f"K = {K}: residual under 1e-6: {solver.residual_ < 1e-6}, dist under 1e-4: {dist < 1e-4}"
    )
