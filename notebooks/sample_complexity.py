# %% [markdown]
# # How many samples?
#
# If the constraint holds only at $N$ samples, how bent can the result still be?
# Lyu and Fu prove that the squared curvature falls at least as $N^{-1/4}$; with its constants written out the bound says nothing at any practical $N$, while trained models improve steeply up to a few hundred samples and then level off.
#
# This chapter assumes [Theorem 2](identifiability.ipynb) and a first course in probability. The symbols are on the [notation page](../book/notation.md).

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
# As before, $h_m = f_m \circ g_m$ is what is left of a curve, and $\phi$ is the sum of the $h_m$.
# The argument has three links, and we test each.
#
# 1. A sum that is right on the samples is nearly right between them: $\mathbb E (\phi - 1)^2 \le \varepsilon$.
# 2. A smooth function that is nearly constant has small second derivatives: $\|G h''\|^2 \lesssim \sqrt\varepsilon$.
# 3. Dividing by $\sigma_{\min}^2(G)$ bounds $\|h''\|^2$.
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
# What the proofs use is that $\mathcal F$ contains a *feasible* $f$.
# The bare inverses are not feasible, and $\tau_m g_m^{-1}$ is, so read the assumption that way:

# %%
tau = unit_sum_weights(data.A)
assert np.allclose(Y @ tau, 1), (
    "With the chapter's own settings, the weighted inverses are feasible."
)
print(
    f"The bare inverses sum to anything from {Y.sum(axis=1).min():.0f} to {Y.sum(axis=1).max():.0f}"
)

# %% [markdown]
# ```{prf:assumption} Assumptions 2 to 4 of Lyu and Fu
# :nonumber:
#
# - **2.** $\mathcal F$ has at most $d_{\mathcal F}$ members.
# - **3.** The first four derivatives of each $f_m$ and $g_m$ are at most $C_f$ and $C_g$ in size, and the entries of $A$ at most $C_a$.
# - **4.** In place of 2: $f_m(x) = w_2^\top \zeta(w_1 x)$, with $R$ units, weights of norm at most $C_w$, and an activation with $\zeta(0) = 0$ that is $z$-*Lipschitz*: its slope is never more than $z$ in size.
# ```
#
# Every $C$ in this chapter is an upper bound on something. The paper calls the bound on the weights $B$, a letter that we keep for the edges.
#
# Assumption 4 has no biases. With tanh such a network is an odd function, and with ReLU it is two straight pieces at any width.
# The inverse of the paper's own $g_1$ is neither, so in practice we add biases, as the authors' code does.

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
# Our example has the demo instance's matrix and curves, with uniform sources.
# We measure its constants, with $C_x$ the largest observation, and take $z = C_w = 1$.
# That flatters the bounds: such small weights could hold neither a feasible $f$ nor our trained networks. So the curves below illustrate the formulas, and are no guarantee for this example.

# %%
bounds = Bounds.of(data.A, data.g)
for name in ("C_x", "C_a", "C_g", "C_f", "sigma_min"):
    print(f"{name:10}{getattr(bounds, name):.2g}")
print(f"C_phi     {bounds.C_phi:.0e}")

# %% [markdown]
# ## Link 1: from the samples to the simplex
#
# For curves that are chosen in advance, the mean over the samples is close to the expectation.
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
# But we choose our curves after seeing the samples, so we need this for every choice at once.
#
# ```{prf:lemma} Lemma 3 of Lyu and Fu
# :nonumber:
#
# Suppose $(\phi - 1)^2 \le C$. With probability $1 - \delta$, for every choice of $M$ curves from a finite class, its mean on new data exceeds its mean on the $N$ samples by at most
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
# The subscript 4 says that it serves Theorem 4. The factor $M$ is ours: the paper counts the choices for one curve only.
# We try a class of five curves per channel on 200 training sets.

# %%
bend = (Y / np.abs(Y).max(axis=0)) ** 2
losses = (bend @ np.array(list(product(np.linspace(-1, 1, 5), repeat=3))).T) ** 2
gaps = [
    (losses.mean(axis=0) - losses[rng.choice(len(Y), 100)].mean(axis=0)).max() for _ in range(200)
]
promised = bounds.finite_class_gap(100, np.log(5), delta=0.05, C=losses.max())
assert np.quantile(gaps, 0.95) < promised, "With the chapter's own settings, Lemma 3 holds."
print(f"95% of gaps are under {np.quantile(gaps, 0.95):.2f}; the lemma promises {promised:.2f}")

# %% [markdown]
# A class of networks is infinite, so we cannot count it. Instead we ask how well it can follow pure chance. With independent random signs $\sigma_\ell = \pm 1$, its *Rademacher complexity* is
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
# :::{admonition} Proof
# :class: dropdown
#
# **A network has a bounded slope.** By the Cauchy-Schwarz inequality, $|f(x) - f(x')| \le \|w_2\|\, z\, \|w_1\|\, |x - x'|$. So $f$ is $\Lambda$-Lipschitz with $\Lambda = z C_w^2$.
# Also $f(0) = 0$, so $|f| \le \Lambda C_x$, and the sum of $M$ networks is at most $C_\Sigma$ in size.
#
# **Functions of bounded slope cannot follow chance.** Write $f(x_\ell)$ as the integral of $f'$ from 0 to $x_\ell$, and first take only the $N_+$ positive samples:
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
# The paper quotes its bound on $\mathfrak R(\mathcal F)$. Our proof of it shows that the factor $\sqrt R$ is not needed when the input is one number: what counts is the size of the weights, and not how many there are.
# We keep the paper's form below.
#
# For given $w_1$ the best $w_2$ is known, so a search over $w_1$ estimates the complexity from below.

# %%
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
# ## Link 2: from values to second derivatives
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
# Bounding each factor gives $C_f$ times the bracket. As in {eq}`eq-hessian`, a fourth derivative of $\phi$ is a sum over the $M$ channels of $h_m^{(4)}$ times four entries of $B$.
# Each of those is a difference of two entries of $A$, and so is at most $2 C_a$.
# :::
#
# We check the bracket's coefficients symbolically. Then we take $f$ the identity, so that $C_f = 1$, and find that the whole bound is loose by over a thousand times.

# %%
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
# Now estimate a second derivative from three values of $\phi$, a step $\Delta$ apart along $s_i$. Here $s + \Delta$ means that $s_i$ grows by $\Delta$, and $s_K$ falls by as much. Add the Taylor expansions of the outer two. The odd powers cancel, and each remainder is at most $C_\phi \Delta^4 / 24$, so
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
# A short step amplifies the first term and a long step the second ({numref}`fig-tradeoff`).
# The best step is $\gamma = (48 \sqrt\varepsilon / C_\phi)^{1/4}$, where the error is $\tfrac{2}{\sqrt3} \sqrt{C_\phi}\, \varepsilon^{1/4}$.
# So the squared curvature goes as $\sqrt\varepsilon$, and with $\varepsilon \sim N^{-1/2}$ that is the exponent $1/4$.

# %% mystnb={"figure": {"caption": "The error of a second difference of the sine, when each value has noise of variance ε. Dots are measured, and lines are the two-term bound.", "name": "fig-tradeoff"}, "image": {"alt": "Three V-shaped curves on logarithmic axes, whose lowest points fall and move left as the noise falls."}} tags=["hide-input"]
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
# The same trade-off then bounds a mixed derivative by $\tfrac{2\sqrt6}{3} \sqrt{C_\phi}\, \varepsilon^{1/4}$.
# Eq. (28) of the paper has $\sqrt3/6 = 0.29$ for this constant, although its own appendix leads to ours. The function $\sin x \sin y$ needs more than the printed value:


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
# ## Link 3: the theorems
#
# So far we have said that each value is off by *about* $\sqrt\varepsilon$. In truth only the mean of its square is bounded, and only at points drawn like the samples, which the shifted points are not.
# The proof below closes both gaps. For the second it needs $C_p$, the largest ratio of the sources' density at two points, which is 1 for uniform sources.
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
# The expectation counts a sample as zero unless the condition after the semicolon holds.
# The *border* $\gamma$ keeps the steps inside the simplex, and the statement is empty if $\gamma \ge 1/K$.
#
# :::{admonition} Proof
# :class: dropdown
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
# ```{literalinclude} ../cnae_lib/theory/bounds.py
# :pyobject: Bounds.curvature
# :dedent: 4
# ```
#
# ```{prf:theorem} Theorem 6 of Lyu and Fu, with constants
# :nonumber:
#
# Drop Assumption 1, and suppose only that each curve of some feasible $f$ is within $\nu$ of a member of $\mathcal F$. Then the same bound holds for the $f$ with the least violation on the samples, with $\varepsilon + M^2 \nu^2$ in place of $\varepsilon$.
# ```
#
# This is our reading. The paper asks that each member of $\mathcal F$ be near a solution, while its proof uses the reverse.
#
# :::{admonition} Proof
# :class: dropdown
#
# Replace each feasible curve by its neighbour in $\mathcal F$. The sum moves by at most $M \nu$, so this choice has a squared violation of at most $M^2 \nu^2$ at every sample.
# The $f$ with the least mean violation does no worse. By Lemma 3 or Lemma 5, its mean on new data is at most $M^2 \nu^2 + \varepsilon$. The rest of the last proof uses nothing else about $f$.
# :::
#
# To check the first step, we bend each straight solution by at most $\nu = 0.01$.

# %%
near = tau * Y + 0.01 * np.cos(0.05 * Y)
allowed = bounds.with_mismatch(1e-12, nu=0.01)
found = np.mean((near.sum(axis=1) - 1) ** 2)
assert allowed / 2 < found <= allowed, (
    "With the chapter's own settings, the bound on the mismatch is tight within a factor of two."
)
print(f"mean squared violation {found:.1e}; the proof allows {allowed:.1e}")

# %% [markdown]
# {numref}`fig-bounds` varies one quantity at a time. For Theorem 4, the class is every network whose $2R$ weights are 64-bit numbers, and $C = (C_\Sigma + 1)^2$.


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
# We measure curvature with $h$ scaled to a total variance of one, since shrinking $h$ would shrink $h''$ too.
# We also use a second difference of fixed step, on samples with every $s_k \ge 0.05$: the automatic second derivative of a ReLU network is zero between its kinks, whatever it has learned.
#
# {numref}`fig-reach` puts the bounds over the measurements, and adds [a faster rate](theorems.ipynb#a-faster-rate-for-theorem-4) that we prove later, as Theorem 111.
# To put them on the same scale, we divide the bounds by the total variance of the true solution.
# On the site, its sliders set $N$, the width and the confidence $1 - \delta$. Only $N$ matters much, and it must be absurdly large.

# %% mystnb={"figure": {"caption": "The bounds at their true height, over the measured curvature of the default CNAE. A bound says something once it falls below the dotted line, the curvature if nothing is learned.", "name": "fig-reach"}, "image": {"alt": "Three straight lines that start over fifteen powers of ten above the measured points, and fall slowly."}} tags=["hide-input"]
sweep = load("sample_size")
untrained = measured_curvature(data.g, data.S, data.A)
sizes = np.array([50, 1e75])
curves = promises(data, sizes, R=32, delta=0.05)
assert all(curve > 1e12 * untrained for curve in promises(data, 12_800, 32, 0.05).values()), (
    "With the chapter's own settings, the bounds are far above the untouched data."
)
figures.reach(sweep, sizes, curves, untrained)
plt.show()

# %% mystnb={"figure": {"caption": "The measurements alone, on new samples, with five seeds at each N. The bounds' slopes are drawn at an arbitrary height.", "name": "fig-measured"}, "image": {"alt": "Measured points that fall more steeply than two straight guides, and then level off."}} tags=["hide-input"]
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
# On the logarithmic axes of {numref}`fig-measured`, the measured slope is {glue:text}`curvature_slope` (least squares, with one standard error).
# It is not one power law: the slope is {glue:text}`early_slope` up to $N = 400$, and {glue:text}`late_slope` beyond, where the width of the networks is the limit.
#
# Theorem 5 would first promise less curvature than the untouched data have at $N \approx$ {glue:text}`useful_n`.
#
# ## The trade-off in width
#
# Theorem 6 predicts a best width: more units lower the mismatch $\nu$, and raise $\varepsilon_5$. By {eq}`eq-lipschitz-class`, they can raise it only by bringing larger weights with them.

# %% mystnb={"figure": {"caption": "Curvature and violation against the width of the networks. Lines join medians of five seeds.", "name": "fig-width"}, "image": {"alt": "Curvature against width for two sample sizes, beside training and held-out violation."}} tags=["hide-input"]
widths = load("width")
widths["width"] = widths["recipe"].str.extract(r"width=(\d+)").astype(int)
medians = widths.groupby(["n", "width"])["curvature"].median()
assert 8 < medians[100].idxmin() < 64 < medians[1600].idxmin(), (
    "With the chapter's own settings, more samples favour wider networks."
)
figures.width_tradeoff(widths)
plt.show()

# %% [markdown]
# With 100 samples there is such a best width ({numref}`fig-width`).
# At width 32 the violation is already far larger on new samples than in training, which is the overfitting that the theorem describes, and at 64 the curvature turns up.
# From 128 the two violations are equal and large. That is another effect: [our trainer](trainer.ipynb) accepts only monotone curves, and there it returns nearly straight ones.
# With 1,600 samples, wider is better over the whole range that we tried.
#
# ## What this shows, and what it does not
#
# The bounds show that finite samples suffice in the limit, and they name what matters: conditioning, smoothness and capacity.
# They cannot choose $N$ for you, and they say nothing of dist or MSE.
# Their large constants come from asking about second derivatives. Asking [how far each curve is from straight](theorems.ipynb#a-nearly-constant-sum-has-nearly-straight-curves) avoids them.
# Being so loose, they also cannot be refuted by training models. The finite differences are the only link that our checks find tight.

# %% [markdown]
# ## Try this
#
# **1.** Set $C_f = 1$ with `replace(bounds, C_f=1)`. Is the bound useful now?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# No. The bound is proportional to $C_f$, so it falls by over five powers of ten. But $C_a^4$ and $C_g^4$ remain, and it still allows far more curvature than the untouched data have.
# :::

# %% tags=["solution"]
variance = np.var(tau * Y, axis=0).sum()
for name, constants in [("measured C_f", bounds), ("C_f = 1", replace(bounds, C_f=1))]:
    promise = constants.curvature(constants.network_gap(5000, 32, 0.05)) / variance
    print(f"{name:13} {promise / untrained:.0e} times the curvature of the untouched data")

# %% [markdown]
# **2.** Scale `DEMO_A` by 0.1, so that the curves are gentler. Which constants improve, and which get worse?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# $C_a$ falls tenfold. $C_x$ and $C_f$ fall too, since the samples no longer reach the flat ends of the curves, where the inverses are steep. $C_g$ stays, since the curves bend most near zero.
# But $\sigma_{\min}(G)$ falls a hundredfold, and the bound divides by its square. That cancels the gain in $C_a^4$ exactly.
# :::

# %% tags=["solution"]
gentle = Bounds.of(0.1 * data.A, data.g)
for name in ("C_x", "C_a", "C_g", "C_f", "sigma_min"):
    print(f"{name:10} from {getattr(bounds, name):<8.2g} to {getattr(gentle, name):.2g}")
