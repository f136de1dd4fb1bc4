# %% [markdown]
# # How many samples?
#
# {cite:t}`lyu2021` undo unknown curves by making the corrected channels of a mixture sum to one. Their Theorems 4 and 5 claim that, with $N$ samples, the remaining curvature (the mean squared second derivative) falls at least as fast as $N^{-1/4}$, and Theorem 6 allows for approximation error.
# All three hold after repairs, but their constants are too large to say anything at a practical $N$.

# %% tags=["hide-input"]
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import sympy
from scipy.stats import linregress

from cnae_book.figures import bounds as figures
from cnae_book.figures.frames import promises
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import number, quote
from cnae_book.stored import load
from cnae_lib.datasets import make_mixture
from cnae_lib.datasets.synthetic import DEMO_A
from cnae_lib.theory.bounds import Bounds
from cnae_lib.theory.curvature import cross_difference, measured_curvature, second_difference
from cnae_lib.theory.identifiability import unit_sum_weights

use_style()
rng = np.random.default_rng(0)
data = make_mixture(20_000, A=DEMO_A, random_state=0)
Y = data.S @ data.A.T

# %% [markdown]
# We observe $M$ channels $x_m = g_m(y_m)$, where $g_m$ is an unknown curve and $y = As$ mixes $K$ sources. The sources lie on the *simplex*: they are non-negative and sum to one.
# We learn corrections $f_m$, and want each $h_m = f_m \circ g_m$ to be straight. The *curvature* is the mean of $\|h''\|^2$.
#
# The constraint is $\phi = \sum_m h_m = 1$, and $\phi - 1$ is its *violation*. An invertible $f$ with no violation anywhere is *feasible*.
# By the chain rule, as in {eq}`eq-hessian`, the second derivatives of $\phi$ in $s$ are the entries of $G h''$, for a matrix $G$ that depends only on $A$. The proof has three steps.
#
# 1. A violation that is zero on the samples is small on new data: $\mathbb E (\phi - 1)^2 \le \varepsilon$, where $\varepsilon$ falls with $N$.
# 2. A smooth function that is nearly constant has small second derivatives: $\|G h''\|^2$ is of order $\sqrt\varepsilon$ at most.
# 3. Dividing by $\sigma_{\min}^2(G)$, the square of the least singular value of $G$, bounds $\|h''\|^2$.
#
# ## The setting
#
# ```{prf:definition} Definition 1 and Assumption 1 of Lyu and Fu
# :label: definition-1-and-assumption-1-of-lyu-and-fu
# :nonumber:
#
# The true curves come from a class $\mathcal G$ of invertible functions, and $\mathcal G^{-1}$ is the class of their inverses. We search a class $\mathcal F$, assumed to contain $\mathcal G^{-1}$.
# ```
#
# The proofs need $\mathcal F$ to contain a *feasible* $f$, so we read Assumption 1 that way.
# The inverses $g_m^{-1}$ are not feasible, but the $\tau_m g_m^{-1}$ are, for weights with $A^\top \tau = \mathbf 1$:

# %%
tau = unit_sum_weights(data.A)
assert np.allclose(Y @ tau, 1), (
    "With the chapter's own settings, the weighted inverses are feasible."
)
print(f"The unweighted inverses sum to between {Y.sum(1).min():.0f} and {Y.sum(1).max():.0f}")

# %% [markdown]
# ```{prf:assumption} Assumptions 2 to 4 of Lyu and Fu
# :nonumber:
#
# - **2.** $\mathcal F$ has at most $d_{\mathcal F}$ members.
# - **3.** The first four derivatives of each $f_m$ and $g_m$ are at most $C_f$ and $C_g$ in size, and the entries of $A$ at most $C_a$.
# - **4.** In place of 2: each $f_m(x) = w_2^\top \zeta(w_1 x)$ is a network with $R$ units (its *width*), weights of norm at most $C_w$, and an activation with $\zeta(0) = 0$ that is $z$-*Lipschitz*: its slope is never more than $z$ in size.
# ```
#
# The paper writes $B$ for $C_w$. Assumption 4 allows no biases, so with tanh a network is an odd function, and with ReLU it has only two straight pieces.
# The inverse of the paper's first test curve, $g_1$, is neither, so in practice we add biases, as the authors' code does.

# %%
x, w1, w2 = np.linspace(0.1, 5, 50), rng.standard_normal(256), rng.standard_normal(256)
assert np.allclose(np.diff(np.maximum(np.outer(x, w1), 0) @ w2, 2), 0), (
    "With the chapter's own settings, a ReLU network without biases is straight on one side."
)
assert np.allclose(np.tanh(np.outer(-x, w1)) @ w2, -np.tanh(np.outer(x, w1)) @ w2), (
    "With the chapter's own settings, a tanh network without biases is odd."
)
print(f"The inverse of g_1 is zero at {data.curves[0](0.0)}, and an odd function is zero at 0.")

# %% [markdown]
# Our example has uniform sources, with the matrix and curves of the *demo instance*, the 3 × 3 problem of the authors' demonstration code.
# We measure its constants, where $C_x$ is the largest $|x_m|$, and take $z = C_w = 1$.
# Such small weights could represent neither a feasible $f$ nor our trained networks. So the bounds plotted below are optimistic illustrations, and no guarantee for this example.

# %%
bounds = Bounds.of(data.A, data.g)
for name in ("C_x", "C_a", "C_g", "C_f", "sigma_min"):
    print(f"{name:10}{getattr(bounds, name):.2g}")

# %% [markdown]
# ## Step 1: from the samples to the simplex
#
# We bound the *generalisation gap*: the mean squared violation on new data minus that on the samples. For curves chosen in advance, a standard inequality does this.
#
# ```{prf:theorem} Theorem 7 of Lyu and Fu, Hoeffding's inequality
# :label: hoeffding
# :nonumber:
#
# Let $Z_1, \dots, Z_N$ be independent copies of a variable that lies in an interval of length $C$. Their mean differs from its expectation by more than $\varepsilon$ with a chance of at most $2 e^{-2 N \varepsilon^2 / C^2}$.
# ```
#
# :::{admonition} Proof
# :class: dropdown
#
# We bound $\mathbb E\, e^{tZ}$, and apply Markov's inequality to the exponential of the sum.
#
# Shift $Z$ so that its expectation is zero, and let $\psi(t) = \ln \mathbb E\, e^{tZ}$. Then $\psi(0) = \psi'(0) = 0$.
# Differentiating twice shows that $\psi''(t)$ is the variance of $Z$ when its law is reweighted by $e^{tZ}$.
# Under any law, $Z$ is within $C/2$ of the interval's middle, so that variance is at most $C^2/4$. Integrating twice gives $\psi(t) \le t^2 C^2 / 8$.
#
# For $t > 0$, Markov's inequality and independence give
#
# $$
# \Pr\Big( \sum_\ell Z_\ell > N \varepsilon \Big) \le e^{-t N \varepsilon}\, \mathbb E\, e^{t \sum_\ell Z_\ell} \le e^{-t N \varepsilon + N t^2 C^2 / 8} .
# $$
#
# The best $t$ is $4 \varepsilon / C^2$, which gives $e^{-2 N \varepsilon^2 / C^2}$. The same holds for $-Z$, and the two chances add.
# :::
#
# But we choose the curves after seeing the samples, so the bound must hold for every choice at once. For a finite class, we add up the chances of failure (a *union bound*).
#
# ```{prf:lemma} Lemma 3 of Lyu and Fu
# :nonumber:
#
# Suppose $(\phi - 1)^2 \le C$. With probability $1 - \delta$, for every choice of $M$ curves from a finite class, the mean of $(\phi - 1)^2$ on new data exceeds that on the $N$ samples by at most
#
# $$
# \varepsilon_4 = C \sqrt{\frac{M \ln d_{\mathcal F} + \ln(2/\delta)}{2N}} .
# $$
# ```
#
# :::{admonition} Proof
# :class: dropdown
#
# Apply Theorem 7 to $Z = (\phi - 1)^2$ for each of the $d_{\mathcal F}^M$ choices. The chance that any of them strays by more than $\varepsilon$ is at most the sum of their chances, $2\, d_{\mathcal F}^M\, e^{-2 N \varepsilon^2 / C^2}$.
# Set that equal to $\delta$, and solve for $\varepsilon$.
# :::
#
# The subscript refers to Theorem 4. The factor $M$ is our repair: the paper counts the choices for one curve only.

# %% mystnb={"code_prompt_show": "Show a numerical check of Lemma 3"} tags=["hide-cell"]
# The class has five parabolas for each channel. On each of 200 training sets of 100 samples,
# take the largest gap over all 125 choices of curves, and compare with the bound at delta = 0.05.
bend = (Y / np.abs(Y).max(axis=0)) ** 2
losses = (bend @ np.array(list(product(np.linspace(-1, 1, 5), repeat=3))).T) ** 2
gaps = [
    (losses.mean(axis=0) - losses[rng.choice(len(Y), 100)].mean(axis=0)).max() for _ in range(200)
]
promised = bounds.finite_class_gap(100, np.log(5), delta=0.05, C=losses.max())
assert np.quantile(gaps, 0.95) < promised, "With the chapter's own settings, Lemma 3 holds."
print(f"95% of gaps are under {np.quantile(gaps, 0.95):.2f}; the lemma promises {promised:.2f}")

# %% [markdown]
# A class of networks is infinite, so we measure its size by how well it can fit random labels. With independent random signs $\sigma_\ell = \pm 1$, its *Rademacher complexity* is
#
# $$
# \mathfrak R(\mathcal F) = \mathbb E \sup_{f \in \mathcal F} \frac1N \sum_\ell \sigma_\ell\, f(x_\ell) .
# $$
#
# ```{prf:lemma} Lemma 5 of Lyu and Fu
# :nonumber:
#
# If $|x| \le C_x$, the networks of Assumption 4 have $\mathfrak R(\mathcal F) \le 2 z C_w^2 C_x \sqrt{R/N}$. With $C_\Sigma = M z C_w^2 C_x$ and probability $1 - \delta$, the gap for networks is then at most
#
# $$
# \varepsilon_5 = 8\, C_\Sigma (C_\Sigma + 1) \sqrt{R/N} + (C_\Sigma + 1)^2 \sqrt{\ln(1/\delta) / 2N} .
# $$
# ```
#
# Bounded weights give a bounded slope, and a function of bounded slope cannot fit many random signs.
#
# :::{admonition} Proof
# :class: dropdown
#
# **A network has a bounded slope.** By the Cauchy-Schwarz inequality, $|f(x) - f(x')| \le \|w_2\|\, z\, \|w_1\|\, |x - x'|$. So $f$ is $\Lambda$-Lipschitz with $\Lambda = z C_w^2$.
# Also $f(0) = 0$, so $|f| \le \Lambda C_x$, and the sum of $M$ networks is at most $C_\Sigma$ in size.
#
# **The complexity of such functions.** Write $f(x_\ell)$ as the integral of $f'$ from 0 to $x_\ell$, and first take only the $N_+$ positive samples:
#
# $$
# \sum_\ell \sigma_\ell f(x_\ell) = \int_0^{C_x} f'(t) \sum_{x_\ell > t} \sigma_\ell \ dt \le \Lambda \int_0^{C_x} \Big| \sum_{x_\ell > t} \sigma_\ell \Big| \, dt .
# $$
#
# The right side no longer depends on $f$. A sum of $n$ random signs has mean square $n$, so its mean size is at most $\sqrt n$. The expectation is therefore at most $\Lambda C_x \sqrt{N_+}$.
# The $N_-$ negative samples give $\Lambda C_x \sqrt{N_-}$, and $\sqrt{N_+} + \sqrt{N_-} \le \sqrt{2N}$. So
#
# $$
# \mathfrak R(\mathcal F) \le \Lambda C_x \sqrt{2 / N} \le 2 \Lambda C_x \sqrt{R / N} .
# $$ (eq-lipschitz-class)
#
# **From one network to the violation.** The supremum of a sum is at most the sum of the suprema, and a constant adds nothing. So $\phi - 1$ has a complexity of at most $M\, \mathfrak R(\mathcal F)$.
# We now quote two results.
#
# - The contraction lemma, Lemma 26.9 of {cite:t}`shalev2014`: passing the values through a Lipschitz function multiplies the complexity by at most its constant. For the square of a number of size up to $C_\Sigma + 1$, that is $2 (C_\Sigma + 1)$.
# - Theorem 3.3 of {cite:t}`mohri2018`: for losses between 0 and $C$, with probability $1 - \delta$, every gap is at most twice their complexity, plus $C \sqrt{\ln(1/\delta) / 2N}$.
#
# With $C = (C_\Sigma + 1)^2$, these give $\varepsilon_5$.
# :::
#
# By our proof, the factor $\sqrt R$ is unnecessary for networks with one input, but we keep the paper's form.

# %% mystnb={"code_prompt_show": "Show a numerical check of Lemma 5"} tags=["hide-cell"]
# Estimate the Rademacher complexity of tanh networks with 16 units, on 400 samples. For a given
# w_1 the best w_2 is known, so a random search over w_1 gives an estimate from below.
x, signs = data.X[:400, 0], rng.choice([-1, 1], (100, 400))
searched = rng.standard_normal((50, 16)) ** rng.integers(1, 8, (50, 1))
units = [np.tanh(np.outer(x, w / np.linalg.norm(w))) for w in searched]
found = np.max([np.linalg.norm(signs @ u, axis=1) for u in units], axis=0).mean() / 400
without_width = bounds.C_x * np.sqrt(2 / 400)
assert found < without_width < bounds.rademacher(400, R=16), (
    "With the chapter's own settings, both bounds on the complexity hold."
)
print(f"found {found:.2f}; our proof allows {without_width:.2f}", end="; ")
print(f"the lemma allows {bounds.rademacher(400, R=16):.2f}")

# %% [markdown]
# ## Step 2: from values to second derivatives
#
# We estimate second derivatives of $\phi$ by finite differences, whose error depends on the fourth derivatives. The chain rule bounds those.
#
# ```{prf:lemma} Lemma 4 of Lyu and Fu
# :nonumber:
#
# Under Assumption 3, every fourth derivative of $\phi$ is at most
#
# $$
# C_\phi = 16\, M\, C_a^4\, C_f\, (C_g^4 + 6 C_g^3 + 7 C_g^2 + C_g) .
# $$
# ```
#
# :::{admonition} Proof
# :class: dropdown
#
# Apply the chain and product rules four times to $h = f \circ g$:
#
# $$
# h^{(4)} = f^{(4)} g'^4 + 6 f^{(3)} g'^2 g'' + f'' \big( 3 g''^2 + 4 g' g^{(3)} \big) + f' g^{(4)} .
# $$
#
# Bounding each factor gives $C_f$ times the lemma's bracket. As in {eq}`eq-hessian`, a fourth derivative of $\phi$ is a sum over the $M$ channels of $h_m^{(4)}$ times four factors.
# Each factor is a difference of two entries of $A$, and so is at most $2 C_a$.
# :::

# %% mystnb={"code_prompt_show": "Show a symbolic and a numerical check of Lemma 4"} tags=["hide-cell"]
# First check the bracket's coefficients symbolically. Then let f be the identity, so that C_f = 1,
# and measure the fourth derivative along a line. The bound is loose by over a thousand times.
y, C_g = sympy.symbols("y C_g")
g = C_g * (sympy.exp(y) - 1)  # At zero, every derivative of g is C_g, and of exp is 1.
assert sympy.exp(g).diff(y, 4).subs(y, 0).expand() == C_g**4 + 6 * C_g**3 + 7 * C_g**2 + C_g, (
    "With the chapter's own settings, the chain rule gives this bracket."
)


def along_an_edge(t):
    return data.g(np.column_stack([t, 0.9 - t, 0.1 + 0 * t]) @ data.A.T).sum(axis=1)


t = np.linspace(0.01, 0.89, 500)
fourth = second_difference(lambda t: second_difference(along_an_edge, t, 1e-3), t, 1e-3)
assert np.abs(fourth).max() < replace(bounds, C_f=1).C_phi / 1000, (
    "With the chapter's own settings, Lemma 4 is loose by over a thousand times."
)
print(f"largest {np.abs(fourth).max():.0e}; the lemma allows {replace(bounds, C_f=1).C_phi:.0e}")

# %% [markdown]
# Take three values of $\phi$, a step $\Delta$ apart. Here $s + \Delta$ means that $s_i$ grows by $\Delta$, and $s_K$ falls by as much.
# Add the Taylor expansions of the outer two. The odd powers cancel, and each remainder is at most $C_\phi \Delta^4 / 24$, so
#
# $$
# \Big| \frac{\phi(s + \Delta) - 2 \phi(s) + \phi(s - \Delta)}{\Delta^2} - \frac{\partial^2 \phi}{\partial s_i^2} \Big| \le \frac{C_\phi \Delta^2}{12} .
# $$ (eq-second-difference)
#
# Each of the values is within about $\sqrt\varepsilon$ of 1, so the numerator is at most about $4 \sqrt\varepsilon$:
#
# $$
# \Big| \frac{\partial^2 \phi}{\partial s_i^2} \Big| \lesssim \frac{4 \sqrt\varepsilon}{\Delta^2} + \frac{C_\phi \Delta^2}{12} .
# $$ (eq-tradeoff)
#
# A short step increases the first term, and a long step the second ({numref}`fig-tradeoff`).
# The sum is least when they are equal, at the step $\gamma = (48 \sqrt\varepsilon / C_\phi)^{1/4}$, where it is $\tfrac{2}{\sqrt3} \sqrt{C_\phi}\, \varepsilon^{1/4}$.
# The squared second derivative is thus at most of order $\sqrt\varepsilon$. Since $\varepsilon$ falls as $N^{-1/2}$, this gives the rate $N^{-1/4}$.

# %% mystnb={"figure": {"caption": "The error of a second difference of the sine, when each value has noise of variance ε. Dots are measured, and lines are the bound above.", "name": "fig-tradeoff"}, "image": {"alt": "Three V-shaped curves on logarithmic axes, whose lowest points fall and move left as the noise falls."}} tags=["hide-input"]
t, steps = np.linspace(0, 2 * np.pi, 2000), np.geomspace(1e-3, 2, 30)
errors = {}
for eps in (1e-4, 1e-8, 1e-12):
    estimates = second_difference(
        lambda t, e=eps: rng.normal(np.sin(t), e**0.5), t + 0 * steps[:, None], steps[:, None]
    )
    errors[eps] = np.sqrt(np.mean((estimates + np.sin(t)) ** 2, axis=1))
    assert (errors[eps] < 4 * eps**0.5 / steps**2 + steps**2 / 12).all(), (
        "With the chapter's own settings, the two-term bound holds."
    )
assert (
    abs(linregress(np.log(list(errors)), np.log([e.min() for e in errors.values()])).slope - 0.25)
    < 0.01
), "With the chapter's own settings, the least error goes as the fourth root."
figures.step_tradeoff(steps, errors)
plt.show()

# %% [markdown]
# Mixed derivatives, in two different sources, need four values of $\phi$.
#
# ```{prf:lemma} Lemma 6 of Lyu and Fu
# :nonumber:
#
# A mixed derivative of $\phi$ is a signed sum of its values at the four corners of a square of side $2\Delta$, divided by $4\Delta^2$, up to a remainder of fourth derivatives. That remainder is at most $\tfrac23 C_\phi \Delta^2$.
# ```
#
# :::{admonition} Proof
# :class: dropdown
#
# Move $s_i$ by $\pm\Delta$ and $s_j$ by $\pm\Delta$, and give each corner the product of its two signs. Expand each value about the centre, to the third degree.
# The signed sum cancels every term that is not odd in both steps. Up to the third degree only their product is, and it leaves $4 \Delta^2\, \partial^2 \phi / \partial s_i \partial s_j$.
#
# A corner's remainder is $\frac1{24} (\pm\Delta\, \partial_i \pm \Delta\, \partial_j)^4 \phi$, at some point on the way there. That is 16 terms, so it is at most $16\, C_\phi \Delta^4 / 24$. Add four of these, and divide by $4 \Delta^2$.
# :::
#
# Choosing the best step again bounds a mixed derivative by $\tfrac{2\sqrt6}{3} \sqrt{C_\phi}\, \varepsilon^{1/4}$.
# The paper's Eq. (28) prints $\sqrt3/6 = 0.29$ for the factor $2\sqrt6/3 = 1.63$, although its appendix leads to the latter. The function $\sin x \sin y$ shows that the printed value is too small:


# %%
def waves(points):
    return np.sin(points).prod(axis=1)  # Every derivative is at most 1.


points = rng.uniform(-np.pi / 2, np.pi / 2, (200_000, 2))
mixed = np.cos(points).prod(axis=1)
assert np.abs(cross_difference(waves, points, 0.1) - mixed).max() < 2 / 3 * 0.1**2, (
    "With the chapter's own settings, Lemma 6 holds."
)

needed = abs(mixed.mean()) / np.mean(waves(points) ** 2) ** 0.25
assert np.sqrt(3) / 6 < needed < 2 * np.sqrt(6) / 3, (
    "With the chapter's own settings, the printed constant is too small."
)
print(f"this function needs a constant of {needed:.2f}")

# %% [markdown]
# ## Step 3: the theorems
#
# Step 2 has two flaws, as the paper's proof does. First, Step 1 bounds the violation's mean square, not each value. Second, it covers only points distributed like the samples, which the shifted points $s \pm \Delta$ are not.
# Minkowski's inequality repairs the first. The second costs a factor $C_p$, the largest ratio of the sources' density at two points, which is 1 for uniform sources.
#
# ```{prf:theorem} Theorems 4 and 5 of Lyu and Fu, with constants
# :nonumber:
#
# Let $3 \le K \le M \le K(K-1)/2$, let $G$ have rank $M$, as it has for almost every $A$, and let $f$ meet the constraint at $N$ independent samples, under Assumptions 1 and 3. Put $\varepsilon = \varepsilon_4$ under Assumption 2 (Theorem 4), or $\varepsilon = \varepsilon_5$ under Assumption 4 (Theorem 5). With probability $1 - \delta$,
#
# $$
# \begin{gathered}
# \mathbb E \big[ \|h''\|^2 ;\ \text{all } s_k \ge \gamma \big] \le \frac43 (K-1)^2\, \frac{C_\phi \sqrt{C_p\, \varepsilon}}{\sigma_{\min}^2(G)} , \\
# \gamma = \Big( \frac{48 \sqrt{C_p\, \varepsilon}}{C_\phi} \Big)^{1/4} .
# \end{gathered}
# $$
# ```
#
# The expectation counts a sample as zero if any source is below $\gamma$.
# This *border* keeps the shifted points inside the simplex, and excludes every sample if $\gamma \ge 1/K$.
#
# :::{admonition} Proof
# :class: dropdown
#
# We repeat Step 2 with root mean squares in place of single values.
#
# **The violation is small.** It is zero on the samples. So by Lemma 3 or Lemma 5, with probability $1 - \delta$, $e = \phi - 1$ has $\mathbb E\, e^2 \le \varepsilon$.
#
# **A norm.** For a function $u$ of $s$, let $\|u\|_\gamma^2 = \mathbb E[u^2 ;\ \text{all } s_k \ge \gamma]$.
# Minkowski's inequality is the triangle inequality for such a norm: $\|u + v\|_\gamma \le \|u\|_\gamma + \|v\|_\gamma$. It follows from expanding the square, and bounding the cross term by the Cauchy-Schwarz inequality.
#
# **Shifted points.** Let $p$ be the sources' density, and let the shift $w$ change no source by more than $\gamma$, so that $s + w$ stays in the simplex. Since $p(s) \le C_p\, p(s + w)$,
#
# $$
# \|e(\cdot + w)\|_\gamma^2 \le C_p \int e(s + w)^2\, p(s + w)\, ds \le C_p\, \varepsilon .
# $$
#
# Write $\eta = \sqrt{C_p\, \varepsilon}$ for this bound on the norm.
#
# **The rows of $G$ with $i = j$.** The constant 1 cancels in {eq}`eq-second-difference`. So $\partial^2 \phi / \partial s_i^2$ is a sum of three shifted copies of $e$, with the weights $(1, -2, 1) / \Delta^2$, and of a remainder. By Minkowski's inequality,
#
# $$
# \Big\| \frac{\partial^2 \phi}{\partial s_i^2} \Big\|_\gamma \le \frac{4 \eta}{\Delta^2} + \frac{C_\phi \Delta^2}{12} .
# $$
#
# This is where the paper takes plain means, which do not bound a mean square. The two terms are equal at $\Delta = \gamma$, and the square of their sum is then $\frac43 C_\phi \eta$.
#
# **The rows with $i \ne j$.** In the same way, Lemma 6 gives the bound $\eta / \Delta^2 + \frac23 C_\phi \Delta^2$.
# Its terms are equal at $\Delta^4 = 3 \eta / (2 C_\phi)$, and the square of their sum is then $\frac83 C_\phi \eta$.
# The last source moves by up to $2 \Delta$, which is allowed, since $(2\Delta)^4 = \gamma^4 / 2$.
#
# **Adding up.** By {eq}`eq-hessian`, these derivatives are the entries of $G h''$. There are $K - 1$ of the first kind and $(K-1)(K-2)/2$ of the second, so
#
# $$
# \mathbb E \big[ \|G h''\|^2 ;\ \text{all } s_k \ge \gamma \big] \le \tfrac43 (K-1)^2\, C_\phi \eta .
# $$
#
# Lastly, $\|h''\| \le \|G h''\| / \sigma_{\min}(G)$ at every point.
# :::
#
# Theorem 6 allows a class that only approximates a solution. The approximation error $\nu$, or *mismatch*, adds to the violation.
#
# ```{prf:theorem} Theorem 6 of Lyu and Fu, with constants
# :nonumber:
#
# Drop Assumption 1, and suppose only that each curve of some feasible $f$ is within $\nu$ of a member of $\mathcal F$. Then the same bound holds for the curves in $\mathcal F$ with the least violation on the samples, with $\varepsilon + M^2 \nu^2$ in place of $\varepsilon$.
# ```
#
# The hypothesis is our repair. The paper asks that each member of $\mathcal F$ be near a solution, while its proof uses the reverse.
#
# :::{admonition} Proof
# :class: dropdown
#
# Replace each feasible curve by its neighbour in $\mathcal F$. The sum moves by at most $M \nu$, so this choice has a squared violation of at most $M^2 \nu^2$ at every sample.
# The choice $f$ with the least mean violation does no worse. By Lemma 3 or Lemma 5, its mean on new data is at most $M^2 \nu^2 + \varepsilon$. The rest of the last proof uses nothing else about $f$.
# :::

# %% mystnb={"code_prompt_show": "Show a numerical check of the first step of Theorem 6"} tags=["hide-cell"]
# Move each curve of the straight solution by at most nu = 0.01. The mean squared violation must
# then be at most (M nu)^2.
near = tau * Y + 0.01 * np.cos(0.05 * Y)
allowed = bounds.with_mismatch(1e-12, nu=0.01)
found = np.mean((near.sum(axis=1) - 1) ** 2)
assert allowed / 2 < found <= allowed, (
    "With the chapter's own settings, the bound on the mismatch is tight within a factor of two."
)
print(f"mean squared violation {found:.1e}; the proof allows {allowed:.1e}")

# %% [markdown]
# The bounds fall slowly with $N$ ({numref}`fig-bounds`). For Theorem 4, the class is every network whose $2R$ weights are 64-bit numbers, and $C = (C_\Sigma + 1)^2$.


# %% mystnb={"figure": {"caption": "The bounds (top) and the border γ (bottom). Quantities not varied are N = 5,000, R = 64, δ = 0.05 and ν = 0. The border stays far below 1/K, so the statements cover nearly all of the simplex.", "name": "fig-bounds"}, "image": {"alt": "Eight small logarithmic plots. The bound falls slowly with N and rises with width and mismatch."}} tags=["hide-input"]
def violations(N=5000, R=64, delta=0.05, nu=0):
    finite = bounds.finite_class_gap(N, 2 * np.asarray(R) * 64 * np.log(2), delta)
    gaps = {
        "finite class (Theorem 4)": finite,
        "networks (Theorem 5)": bounds.network_gap(N, R, delta),
    }
    return {name: bounds.with_mismatch(gap, nu) for name, gap in gaps.items()}


assert all(bounds.margin(eps) < 0.01 for eps in violations().values()), (
    "With the chapter's own settings, the border is thin."
)
figures.bound_curves(bounds, violations)
plt.show()

# %% [markdown]
# ## The bounds beside trained models
#
# The bounds exceed the measured curvature by many orders of magnitude ({numref}`fig-reach`). Theorem 5 would first guarantee less curvature than the *raw data* have, with no curve undone, at $N \approx$ {glue:text}`useful_n` samples.
# The figure also shows [the faster rate](theorems.ipynb#a-faster-rate-for-theorem-4), $N^{-1/2}$, that we prove for a finite class. On the site, sliders set $N$, the width $R$ and the confidence $1 - \delta$.
#
# We train CNAE (ours), this library's default constrained neural autoencoder.
# Shrinking $h$ would shrink $h''$, so we scale $h$ to a total variance of one, and divide the bounds by that of the true solution, $\tau_m y_m$.
# We estimate $h''$ by a second difference of fixed step, on samples with every $s_k \ge 0.05$, because automatic differentiation misses the kinks of a ReLU network.

# %% mystnb={"figure": {"caption": "The bounds, and the measured curvature of CNAE (ours). A bound is informative only below the dotted line, the curvature of the raw data.", "name": "fig-reach"}, "image": {"alt": "Three straight lines that start over fifteen powers of ten above the measured points, and fall slowly."}} tags=["hide-input"]
sweep = load("sample_size")
untrained = measured_curvature(data.g, data.S, data.A)
sizes = np.array([50, 1e75])
curves = promises(data, sizes, R=32, delta=0.05)
assert all(curve > 1e12 * untrained for curve in promises(data, 12_800, 32, 0.05).values()), (
    "With the chapter's own settings, the bounds are far above the raw data."
)
figures.reach(sweep, sizes, curves, untrained)
plt.show()

# %% [markdown]
# The measured curvature falls steeply up to a few hundred samples, and then levels off ({numref}`fig-measured`). Its overall slope on logarithmic axes is {glue:text}`curvature_slope` (least squares, with one standard error).
# It is not one power law: the slope is {glue:text}`early_slope` up to $N = 400$, and {glue:text}`late_slope` beyond, where the width of the networks limits the accuracy.

# %% mystnb={"figure": {"caption": "The measurements alone, on new samples, with five seeds at each N. The slopes of the paper's rate (−1/4) and the faster rate (−1/2) are drawn at an arbitrary height.", "name": "fig-measured"}, "image": {"alt": "Measured points that fall more steeply than two straight guides, and then level off."}} tags=["hide-input"]
fit = linregress(np.log(sweep["n"]), np.log(sweep["curvature"]))
assert fit.slope + 2 * fit.stderr < -0.5, (
    "With the chapter's own settings, the measured slope is steeper than either rate."
)
figures.measured_slope(sweep, untrained)
plt.show()

# %% tags=["remove-cell"]
at_one = promises(data, 1, 32, 0.05)["networks (Theorem 5)"]
early, late = (
    linregress(np.log(part["n"]), np.log(part["curvature"]))
    for _, part in sweep.groupby(sweep["n"] > 400)
)
quote(
    {
        "curvature_slope": f"{fit.slope:.2f} ± {fit.stderr:.2f}",
        "early_slope": f"{early.slope:.1f} ± {early.stderr:.1f}",
        "late_slope": f"{late.slope:.1f} ± {late.stderr:.1f}",
        "useful_n": number((at_one / untrained) ** 4, 1),
    }
)

# %% [markdown]
# ## The trade-off in width
#
# Theorem 6 predicts a best width: more units lower the mismatch $\nu$, but raise the gap $\varepsilon_5$. By {eq}`eq-lipschitz-class`, they can raise the gap only through larger weights.
# With 100 samples, the curvature is least at width 32. With 1,600, wider is better over the whole range tried ({numref}`fig-width`).

# %% mystnb={"figure": {"caption": "Curvature and violation of CNAE (ours) against the width of its networks. Lines join medians of five seeds.", "name": "fig-width"}, "image": {"alt": "Curvature against width for two sample sizes, beside training and held-out violation."}} tags=["hide-input"]
widths = load("width")
widths["width"] = widths["recipe"].str.extract(r"width=(\d+)").astype(int)
medians = widths.groupby(["n", "width"])["curvature"].median()
assert 8 < medians[100].idxmin() < 64 < medians[1600].idxmin(), (
    "With the chapter's own settings, more samples favour wider networks."
)
figures.width_tradeoff(widths)
plt.show()

# %% [markdown]
# With 100 samples, even width 32 overfits: the violation is far larger on new samples than in training.
# From width 128 both violations are large for another reason: [CNAE (ours)](trainer.ipynb) accepts only monotone curves, and there it returns a nearly straight $f$, which leaves $g$ uncorrected.
#
# ## What this shows, and what it does not
#
# Theorems 4 and 5 are too loose to choose $N$, or to be refuted by an experiment, and they do not bound the error of the recovered sources.
# Their large constants come from the second derivatives. Bounding [each curve's distance from a straight line](theorems.ipynb#a-nearly-constant-sum-has-nearly-straight-curves) instead avoids those constants.

# %% [markdown]
# ## Try this
#
# **1.** Set $C_f = 1$ with `replace(bounds, C_f=1)`. Is the bound useful now?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# No. The bound is proportional to $C_f$, so it falls by over five powers of ten. But $C_a^4$ and $C_g^4$ remain, and it still allows far more curvature than the raw data have.
# :::

# %% tags=["solution"]
variance = np.var(tau * Y, axis=0).sum()
for name, constants in [("measured C_f", bounds), ("C_f = 1", replace(bounds, C_f=1))]:
    promise = constants.curvature(constants.network_gap(5000, 32, 0.05)) / variance
    print(f"{name:13} {promise / untrained:.0e} times the curvature of the raw data")
