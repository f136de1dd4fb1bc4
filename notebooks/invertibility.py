# %% [markdown]
# # From feasible to invertible
#
# {cite:t}`lyu2021` learn curves that undo a mixture's distortion. They claim that a low reconstruction error shows these curves to be invertible (Proposition 1), that a fit carries over to new samples (Proposition 2), and that training can converge only to a constrained stationary point (Fact 1).
# All three hold under their premises, the second after a repair to its proof. But real training meets its constraint only approximately, and nearly constant curves that undo nothing then pass the paper's tests.

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy.linalg import null_space

from cnae_book.figures import bounds as figures
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import quote
from cnae_book.stored import load
from cnae_lib import CNAE
from cnae_lib.datasets import make_demo
from cnae_lib.linearize import Recipe
from cnae_lib.linearize.cnae.additions.fixed_scale import FixedScale
from cnae_lib.linearize.cnae.alm import augmented_lagrangian
from cnae_lib.metrics import subspace_distance
from cnae_lib.theory.bounds import Bounds
from cnae_lib.theory.identifiability import edges

use_style()
data = make_demo(2000, random_state=0)

# %% [markdown]
# We observe $N$ samples of $M$ channels $x_m = g_m(y_m)$, where $g_m$ is an unknown curve and $y = As$ mixes $K$ sources. The sources lie on the *simplex*: they are non-negative and sum to one.
# The paper's [constrained neural autoencoder](one_page.ipynb), CNAE, learns encoders $f_m$ whose outputs must sum to one, and decoders $q_m$ that rebuild $x_m$ from them.
# The *violation* is $\sum_m f_m(x_m) - 1$, and *feasible* here means zero violation, invertible or not.
# The *reconstruction error* is $\|q(f(x)) - x\|^2$.
#
# We run CNAE (ours), this library's default, on the *demo instance*, the 3 × 3 problem of the authors' demonstration code.
#
# ## The variance test
#
# ```{prf:proposition} Proposition 1 of Lyu and Fu
# :nonumber:
#
# Let $M = K$ in the setting of their Theorem 2, and let $f$ meet the constraint on the whole simplex. If the expected reconstruction error is below the data's total variance, then for almost every $A$ each $f_m$ is invertible and each $f_m \circ g_m$ is straight.
# ```
#
# [Theorem 2](identifiability.ipynb#no-other-solution-exists) says that, for $K \ge 3$, the constraint makes each twice differentiable $h_m = f_m \circ g_m$ straight (affine), so only a zero slope could prevent invertibility.
# The constraint fixes the slopes' ratios, so all or none are zero. If all are zero, the decoder can at best guess the mean.
#
# :::{admonition} Proof
# :class: dropdown
#
# The proof of Theorem 2 shows that $h'' = 0$ without using invertibility. So $h_m = c_m y + d_m$.
#
# The sum is constant, so $B^\top c = 0$, where column $i$ of $B$ is column $i$ of $A$ minus its last column, for $i < K$. For almost every $A$ these are $K - 1$ independent equations in $K$ slopes, so their solutions form one line.
# The vector $\tau$ of [Lemma 1](identifiability.ipynb#a-solution-exists), with $A^\top \tau = \mathbf 1$, is on that line and has no zero entry. Hence either no $c_m$ is zero, or all are.
#
# If all are, then $f(x)$ is constant, and so is the decoder's output $\hat x$. Its error is
#
# $$
# \mathbb E \|x - \hat x\|^2 = \mathbb E \|x - \mathbb E x\|^2 + \|\mathbb E x - \hat x\|^2 ,
# $$
#
# which is at least the total variance. We assumed less, so no $c_m$ is zero, and $f_m = h_m \circ g_m^{-1}$ is invertible.
# :::

# %% mystnb={"code_prompt_show": "Show a numerical check of the slopes in Proposition 1"} tags=["hide-cell"]
# On the demo instance, the solutions of B^T c = 0 are the multiples of one vector with no zero.
(slopes,) = null_space(edges(data.A).T).T
assert np.abs(slopes).min() > 0.1, "With the chapter's own settings, no feasible slope is zero."
print("Feasible slopes are multiples of", (slopes / slopes[0]).round(2))

# %% [markdown]
# A fitted `CNAE` reports this *variance test* in `checks_`. The column `reconstruction` is each channel's error divided by its variance, and `reversed` is the share of samples at which its curve is flat or opposes its main direction. Both should be near zero.

# %%
cnae = CNAE(3, device="cpu", random_state=0).fit(data.X)
error = np.mean((cnae.inverse_transform(cnae.transform(data.X)) - data.X) ** 2, axis=0)
assert error.sum() < 1e-4 * data.X.var(axis=0).sum(), (
    "With the chapter's own settings, the decoder rebuilds the data."
)
cnae.checks_[["reconstruction", "reversed", "invertible"]].round(3)

# %% [markdown]
# The library tests each channel separately because, with $M > K$, one slope can be zero without the others.
# Here the fifth of five channels is encoded as a constant, yet the total error stays below the total variance:

# %%
A = np.vstack([np.eye(4), [1, 2, 3, 5]])
Y = np.random.default_rng(0).dirichlet(np.ones(4), 1000) @ A.T
assert np.allclose(Y @ [1, 1, 1, 1, 0], 1), (
    "With the chapter's own settings, the curves are feasible with the fifth one constant."
)
rebuilt = np.column_stack([Y[:, :4], np.full(1000, Y[:, 4].mean())])
errors = np.mean((rebuilt - Y) ** 2, axis=0)
print(f"total error over total variance: {errors.sum() / Y.var(axis=0).sum():.2f}")
print(f"each channel's error over its own variance: {(errors / Y.var(axis=0)).round(2)}")

# %% [markdown]
# ## Shrinking passes both tests
#
# Nearly constant curves can pass both the variance test and the paper's stopping rule, a mean squared violation below $10^{-5}$.
# Shrink any invertible $f$ by a factor $t$, to $f_t = 1/M + t\,(f - 1/M)$. The squared violation is multiplied by $t^2$, and a decoder can still rebuild the data exactly.
#
# In {numref}`fig-shrinking`, $f$ only standardises each channel, yet at $t = 0.001$ it meets the stopping rule. Shrinking leaves two other scores unchanged.
# One is *dist*, the subspace distance between outputs and sources: 0 if the curves are undone exactly, 1 at worst.
# The other, the *scale-free residual* (`residual_`), needs no ground truth: it is the variance of the outputs' sum over the sum of their variances.

# %% mystnb={"figure": {"caption": "Shrinking curves that undo nothing. The violation passes the paper's stopping rule, while the scale-free residual and dist stay high.", "name": "fig-shrinking"}, "image": {"alt": "One line falls steeply through a threshold, while two stay level."}} tags=["hide-input"]
standard = (data.X - data.X.mean(axis=0)) / data.X.std(axis=0)
factors = np.geomspace(1e-4, 1, 9)
shrunk = [1 / 3 + t * standard for t in factors]
measures = {
    "mean squared violation": [np.mean((F.sum(axis=1) - 1) ** 2) for F in shrunk],
    "scale-free residual": [F.sum(axis=1).var() / F.var(axis=0).sum() for F in shrunk],
    "dist": [subspace_distance(data.S, F) for F in shrunk],
}
assert measures["mean squared violation"][2] < 1e-5, (
    "With the chapter's own settings, shrinking passes the stopping rule."
)
assert np.ptp(measures["scale-free residual"]) < 1e-6, (
    "With the chapter's own settings, the scale-free residual does not move."
)
assert min(measures["dist"]) > 0.3, "With the chapter's own settings, the bends remain."
figures.shrinking(factors, measures)
plt.show()

# %% [markdown]
# Proposition 1 still holds, since it needs a violation of exactly zero. But no fixed tolerance can replace that premise.
# [CNAE (ours)](trainer.ipynb) fixes the scale of $f$. With other settings, the library warns if a fit meets its tolerance by shrinking.
#
# ## From the training set to new samples
#
# Proposition 2 bounds the *generalisation gap*: how much larger an error is on new samples than in training.
# It uses [Assumption 4](sample_complexity.ipynb#the-setting): each network has one hidden layer of $R$ units, no biases, weights of norm at most $C_w$, and an activation that is zero at zero, with slope at most $z$ in size.
# The data satisfy $|x_m| \le C_x$, and $\varepsilon_5$ is the bound of [Lemma 5](sample_complexity.ipynb#step-1-from-the-samples-to-the-simplex), which falls as $N^{-1/2}$.
#
# ```{prf:proposition} Proposition 2 of Lyu and Fu, with constants
# :nonumber:
#
# Let the encoders and the decoders be networks as in Assumption 4. With probability $1 - 2\delta$, the mean squared violation on new data exceeds that in training by at most $\varepsilon_5$. With $C_r = (z^2 C_w^4 + 1)\, C_x$, the mean reconstruction error on new data exceeds its training value by at most
#
# $$
# \varepsilon_r = 8 M z^2 C_w^4 C_x C_r \sqrt{R/N} + M C_r^2 \sqrt{\ln(1/\delta) / 2N} .
# $$
# ```
#
# The paper's proof treats the decoder as fixed, although it is learned too. Covering all functions of bounded slope at once gives the paper's bound.
#
# :::{admonition} Proof
# :class: dropdown
#
# The first claim is Lemma 5, and fails with a chance of at most $\delta$.
#
# For the second, both $f_m$ and $q_m$ are zero at zero, and are Lipschitz with the constant $\Lambda = z C_w^2$. So any $q_m \circ f_m$ is zero at zero, and is $\Lambda^2$-Lipschitz.
# The bound {eq}`eq-lipschitz-class` needs nothing more, so these compositions have a Rademacher complexity (their ability to fit random signs) of at most $2 \Lambda^2 C_x \sqrt{R/N}$.
#
# Subtracting the fixed function $x_m$ changes no complexity. The difference is at most $\Lambda^2 C_x + C_x = C_r$ in size, so by the contraction lemma its square has at most $2 C_r$ times that complexity.
# The sum over $M$ channels has at most $M$ times as much again, and lies between 0 and $M C_r^2$.
#
# Theorem 3.3 of {cite:t}`mohri2018` doubles the complexity and adds $M C_r^2 \sqrt{\ln(1/\delta) / 2N}$, which gives $\varepsilon_r$. It too fails with a chance of at most $\delta$.
# :::
#
# Errors on new samples quickly approach training errors as $N$ grows ({numref}`fig-gap`). The bounds, drawn with $z = C_w = 1$ for illustration only, are over a thousand times the measured gaps, so this experiment does not test the proposition.

# %% mystnb={"figure": {"caption": "Errors of CNAE (ours) on its training set and on 20,000 new samples, with the demo instance's matrix and uniform sources. Lines join medians of five seeds.", "name": "fig-gap"}, "image": {"alt": "Held-out errors fall towards training errors as N grows, far below the bounds."}} tags=["hide-input"]
sweep, bounds = load("sample_size"), Bounds.of(data.A, data.g)
allowed = {
    "violation": bounds.network_gap(sweep["n"], 32, 0.05),
    "reconstruction": bounds.reconstruction_gap(sweep["n"], 32, 0.05),
}
for name, gap in allowed.items():
    assert (sweep[f"held_out_{name}"] - sweep[f"training_{name}"] < gap / 1000).all(), (
        "With the chapter's own settings, the bounds are over a thousand times the real gaps."
    )
ratio = (sweep["held_out_violation"] / sweep["training_violation"]).groupby(sweep["n"]).median()
assert ratio.iloc[0] > 100 > 2 > ratio.iloc[-1], (
    "With the chapter's own settings, the gap closes as N grows."
)
figures.generalisation(sweep, allowed)
plt.show()

# %% tags=["remove-cell"]
quote({"gap_small": ratio[100], "gap_large": ratio[12_800]})

# %% [markdown]
# The mean squared violation on new samples is {glue:text}`gap_small` times its training value at $N = 100$, and {glue:text}`gap_large` times at $N = 12{,}800$.
# So with few samples, a small training error proves little.
#
# ## Convergence of the training method
#
# CNAE is trained by the augmented Lagrangian method. Let sample $\ell$ have the reconstruction error $J_\ell$, the violation $c_\ell$ and a Lagrange multiplier $\lambda_\ell$.
# An *inner solve* lowers the augmented Lagrangian $L$, the mean of $J_\ell + \lambda_\ell c_\ell + \frac\rho2 c_\ell^2$, where $\rho$ weights the penalty. Then $\rho\, c_\ell$ is added to each $\lambda_\ell$, and the two steps repeat.
# The *plain* Lagrangian is $L$ with $\rho = 0$.
#
# ```{prf:property} Fact 1 of Lyu and Fu
# :nonumber:
#
# Let the networks be continuously differentiable in their weights. Suppose that $\rho$ grows without limit, that the gradient of the augmented Lagrangian after each inner solve tends to zero, and that the multipliers stay bounded. Then every limit point of the method meets the Karush-Kuhn-Tucker (KKT) conditions: it is feasible, and stationary for the plain Lagrangian.
# ```
#
# We read the paper's $\lambda < \infty$ as *bounded*. The gradient of $L$ equals that of the plain Lagrangian at the updated multipliers.
#
# :::{admonition} Proof
# :class: dropdown
#
# By the chain rule, the gradient of $L$ in the weights is
#
# $$
# \nabla L = \frac1N \sum_\ell \Big( \nabla J_\ell + (\lambda_\ell + \rho\, c_\ell)\, \nabla c_\ell \Big) ,
# $$
#
# and the factor $\lambda_\ell + \rho\, c_\ell$ is the next multiplier.
#
# Take a subsequence along which the weights tend to the limit point. The next multipliers are bounded, so along a further subsequence they tend to some $\lambda^*$.
# The left side tends to zero and the gradients are continuous, so the limit is stationary for the plain Lagrangian at $\lambda^*$.
#
# Also, $c_\ell$ is the change in $\lambda_\ell$ divided by $\rho$. The change is bounded and $\rho$ grows without limit, so $c_\ell$ tends to zero, and the limit is feasible.
# :::

# %% mystnb={"code_prompt_show": "Show a numerical check of the gradient identity in Fact 1"} tags=["hide-cell"]
# On a small network, compare the gradient of the augmented Lagrangian, at rho = 100, with that of
# the plain Lagrangian at the updated multipliers.
x = torch.tensor(standard[:200])
model = FixedScale(x.T, np.ones((1, 3)), Recipe(width=4), np.random.RandomState(0))
multipliers = torch.linspace(-1, 1, 200, dtype=torch.float64)[:, None]
updated = multipliers + 100 * model(x)[1].detach()

weights = list(model.parameters())
augmented = torch.autograd.grad(augmented_lagrangian(model, x, multipliers, 100), weights)
plain = torch.autograd.grad(augmented_lagrangian(model, x, updated, 0), weights)
assert all(torch.allclose(a, b) for a, b in zip(augmented, plain, strict=True)), (
    "With the chapter's own settings, the two gradients are equal."
)
print(f"The gradients agree in all {sum(part.numel() for part in plain)} weights.")

# %% [markdown]
# Fact 1 does not cover the paper's experiments, which keep $\rho$ fixed and use ReLU, an activation that is not differentiable.
# Its premise of bounded multipliers also usually fails, with or without noise ({numref}`fig-multipliers`).
# If no network can meet all $N$ constraints exactly, the violation stops falling, and the multipliers grow with $\rho$.

# %% mystnb={"figure": {"caption": "The multipliers grow while the violation stalls. Each update doubles ρ, on 500 samples, with no stopping rule. 40 dB is the signal-to-noise ratio.", "name": "fig-multipliers"}, "image": {"alt": "The multipliers rise steadily on a logarithmic axis, while the violations stay level."}} tags=["hide-input"]
endless = Recipe(width=16, epochs=10, max_updates=12, patience=None, tol=0)
histories = {}
for name, snr_db in [("no noise", None), ("40 dB", 40)]:
    X = make_demo(500, snr_db=snr_db, random_state=0).X
    histories[name] = history = (
        CNAE(3, preset=endless, device="cpu", random_state=0).fit(X).history_
    )
    assert history["multiplier"][12] > 100 * history["multiplier"][1], (
        "With the chapter's own settings, the multipliers grow without limit."
    )
    assert history["violation"][12] > history["violation"][1] / 10, (
        "With the chapter's own settings, the violation stays at its floor."
    )
figures.multipliers(histories)
plt.show()

# %% [markdown]
# ## What this shows, and what it does not
#
# Trust a fit when its scale-free residual is small on *new* samples and its curves are monotone.
#
# Real training approaches a least-squares compromise between the $N$ samples' constraints. So CNAE (ours) caps $\rho$, and stops when the violation stops falling.

# %% [markdown]
# ## Try this
#
# **1.** Fit on 100 samples, and compute the scale-free residual on 10,000 others.
#
# :::{admonition} Solution
# :class: dropdown solution
#
# It is many times larger on the new samples. The networks have more weights than there are constraints, so they can meet every constraint and still be wrong between the samples.
# :::

# %% tags=["solution"]
few, others = make_demo(100, random_state=1), make_demo(10_000, random_state=2)
with warnings.catch_warnings(action="ignore"):
    overfitted = CNAE(3, device="cpu", random_state=0).fit(few.X)
F = overfitted.transform(others.X)
held_out = F.sum(axis=1).var() / F.var(axis=0).sum()
assert held_out > 10 * overfitted.residual_, (
    "With the chapter's own settings, a hundred samples are overfitted."
)
print("The residual on new samples is over ten times that in training.")
