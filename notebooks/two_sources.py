# %% [markdown]
# # Two sources, with the help of noise
#
# Can an unknown curve on each channel be undone when only two sources are mixed?
# Without noise it cannot, but if Gaussian noise is added *before* the curves, then it can, from as few as two channels: only the right curves give the noise one size everywhere.
#
# We prove this, extend it to more sources and to other noise, and write an estimator.
# The library's estimators do not use the noise in this way, so without known compositions they still need three sources for a curve on each channel.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from cnae_book.equal_noise import equalize_noise
from cnae_book.experiments.two_sources import draw
from cnae_book.figures import two_sources as figures
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import number, quote
from cnae_book.stored import load
from cnae_lib.metrics import subspace_distance

use_style()
rng = np.random.default_rng(0)

# %% [markdown]
# ## The idea
#
# The two sources are proportions that sum to one, $t$ and $1 - t$. Each of the $M$ channels is a straight function of $t$, plus noise $n_m$, seen through an unknown curve $g_m$:
#
# $$
# x_m = g_m(u_m), \qquad u_m = \alpha_m + \beta_m t + n_m .
# $$ (eq-two-sources)
#
# We want curves $f_m$ that undo the $g_m$. Without noise, the right ones put the data on a line. But so do curves that stretch every channel alike, and [nothing tells them apart](identifiability.ipynb#why-two-sources-fail-without-noise).
# With noise, the line becomes a band. Stretching one part of the line also widens the band there ({numref}`fig-bands`).

# %% mystnb={"figure": {"caption": "Two noisy channels that both measure t. Under either pair of curves the data follow a line, but only the right pair leaves a band of even width.", "name": "fig-bands"}, "image": {"alt": "Two horizontal bands of points. The first has one width, and the second widens to the right."}} tags=["hide-input"]
t = rng.random(2000)
U = t[:, None] + 0.02 * rng.standard_normal((2000, 2))
pairs = {"the right curves": U, "both channels stretched": np.expm1(2 * U) / np.expm1(2)}
even, uneven = (np.diff(F)[t > 0.5].std() / np.diff(F)[t < 0.5].std() for F in pairs.values())
assert 0.9 < even < 1.1 < 2 < uneven, (
    "With the chapter's own settings, only the stretched band changes its width."
)
figures.bands(pairs)
plt.show()

# %% [markdown]
# ## Gaussian noise determines the curves
#
# An *explanation* of the data is a choice of everything on the right of {eq}`eq-two-sources`, including the distribution of $t$, that gives $x$ its observed distribution.
# We mark a second explanation with tildes. Before its curves, its channels are $\tilde u_m = h_m(u_m)$, where $h_m = \tilde g_m^{-1} \circ g_m$.
# The curves are *determined* if every such $h_m$ is *straight*, meaning affine. No more can be asked, since a channel's scale and offset can be moved into its curve.
#
# ```{prf:theorem} Theorem 113 (Two sources, proved)
# :label: result-113
# :nonumber:
#
# Let $M \ge 2$, and let both explanations meet these conditions.
#
# 1. Each $g_m$ is continuous and strictly monotone on the whole real line.
# 2. No slope $\beta_m$ is zero, and $t$ is not a constant. Otherwise $t$ may have any distribution.
# 3. The $n_m$ are Gaussian with mean zero, and independent of each other and of $t$. Their variances $\sigma_m^2$ are positive, and need not be known or equal.
#
# Then every $h_m$ is straight.
# ```
#
# The key is the shape of the density $p$. Expand the squares in the Gaussian density of $u$ given $t$: the only term that holds both $t$ and $u$ is $t \sum_m v_m$, where $v_m = \beta_m u_m / \sigma_m^2$. Averaging over $t$ gives
#
# $$
# \begin{gathered}
# \log p(u) = \sum_m (\text{a function of } u_m) + \Lambda\Big( \sum_m v_m \Big), \\
# \Lambda(z) = \log \mathbb E\, e^{z t - \sum_m (\alpha_m + \beta_m t)^2 / 2 \sigma_m^2} .
# \end{gathered}
# $$
#
# Differentiating $\Lambda$ once gives the mean of $t$ given $u$, and twice gives its variance, $V = \Lambda'' > 0$.
# Changing from $u$ to $x$ adds only terms in one channel each, and a derivative in two different channels removes all such terms. So if the $f_m = g_m^{-1}$ are differentiable, then for $m \ne j$
#
# $$
# \frac{\partial^2 \log p(x)}{\partial x_m\, \partial x_j} = \frac{\beta_m f_m'(x_m)}{\sigma_m^2}\, \frac{\beta_j f_j'(x_j)}{\sigma_j^2}\, V .
# $$ (eq-mixed)
#
# With three channels we are done. Divide this for channels 1 and 3 by the same for 2 and 3. What remains is a constant times $f_1'(x_1) / f_2'(x_2)$, so the data give $f_1'$ up to a factor.
# With two channels there is no ratio to take, and the proof must work harder.
#
# :::{admonition} Proof
# :class: dropdown
#
# Any two channels obey the model by themselves, so let $M = 2$. Write $\tilde v_m = k_m(v_m)$, which is $h_m$ in other units.
# Below, $k_m$ and its derivatives are taken at $v_m$. We seek an equation from which the slopes $k_m'$ cancel, and then treat the cases in which it says nothing.
#
# **The $k_m$ are smooth.** The noise gives $v_m$ a smooth and positive density on the whole line, and likewise $\tilde v_m$. A monotone map between them must match their quantiles.
# So it is one distribution function followed by the inverse of the other, perhaps with a change of sign. It is therefore smooth, its slope is never zero, and it maps the line onto itself.
#
# **One equation.** Take the mixed derivative of the log-density of $(v_1, v_2)$ under each explanation, as in {eq}`eq-mixed`:
#
# $$
# V(v_1 + v_2) = k_1'(v_1)\, k_2'(v_2)\, \tilde V(k_1 + k_2) .
# $$
#
# So $k_1'$ and $k_2'$ have the same sign, which we make positive by replacing $\tilde t$ with $-\tilde t$ if need be. Put $\rho = (\log V)'$. Take logarithms, and differentiate in $v_1$:
#
# $$
# \rho(v_1 + v_2) = \frac{k_1''}{k_1'} + k_1'\, \tilde\rho(k_1 + k_2) .
# $$ (eq-log-slope)
#
# Differentiate this in $v_2$, to get $\rho' = k_1' k_2' \tilde\rho'$, and divide by the first equation. The slopes cancel, so $\kappa = \rho' / V$ obeys
#
# $$
# \kappa(v_1 + v_2) = \tilde\kappa(k_1 + k_2) .
# $$
#
# **If $\kappa$ is not constant,** then $\kappa' \ne 0$ on some interval. Differentiating in each variable gives $\kappa' = k_1' \tilde\kappa' = k_2' \tilde\kappa'$.
# So $k_1'(v_1) = k_2'(v_2)$ whenever $v_1 + v_2$ is in that interval. For any $v_1$ there is such a $v_2$, and it can stay fixed while $v_1$ moves a little. So $k_1'$ is constant near every point, and hence constant.
#
# **If $\kappa$ is constant,** then so is $\tilde\kappa$. Since $V' = \rho V$, differentiating $\rho' = \kappa V$ gives $\rho'' = \rho \rho'$, and so $\rho' = \rho^2 / 2 + c$ for a constant $c$.
# Suppose that $\rho^2 > 4 |c|$ somewhere. Move right from there if $\rho > 0$, and left if $\rho < 0$. Then $\rho' \ge \rho^2 / 4$, so $|\rho|$ keeps growing, and $1 / |\rho|$ falls at a rate of at least $1/4$.
# It would reach zero within a finite distance, but $\rho$ is finite on the whole line. So $\rho^2 \le 4 |c|$ everywhere, and likewise $\tilde\rho$ is bounded.
#
# Fix $v_1$ in {eq}`eq-log-slope`, and let $v_2$ run over the line. So do $v_1 + v_2$ and $k_1 + k_2$. The *width* of the range of $\rho$, its supremum less its infimum, is then $k_1'(v_1)$ times that of $\tilde\rho$.
# Neither width depends on $v_1$. So $k_1'$ is constant, unless both are zero.
#
# **If both widths are zero,** then $\rho$ and $\tilde\rho$ are constants. Integrating {eq}`eq-log-slope` gives $e^{\tilde\rho k_1} k_1' = C e^{\rho v_1}$, with $C > 0$. If $\rho = \tilde\rho = 0$, as for a Gaussian $t$, then $k_1' = C$.
# Otherwise one side has a finite integral towards one end of the line, and so has the other. Since $k_1$ runs to that same end, $\rho$ and $\tilde\rho$ are both positive or both negative. Integrating from that end gives $e^{\tilde\rho k_1} / \tilde\rho = C e^{\rho v_1} / \rho$, so $k_1$ is straight.
#
# The same argument applies to $k_2$.
# :::
#
# A Gaussian $t$ is no exception, although it is one in independent component analysis. Then each $u_m$ is Gaussian, and $f_m$ is the curve that makes channel $m$ Gaussian.
#
# Once the curves are undone, what remains is linear factor analysis. With three channels, and a $t$ of finite variance, the covariances give each $\sigma_m$, and the $\beta_m$ up to one factor.
# With two channels and a Gaussian $t$, many choices of the $\sigma_m$ and $\beta_m$ give the same covariances, although all of them have the same curves.
# The scale and offset of $t$ stay unknown. If we assume that its range is exactly 0 to 1, only the swap of $t$ with $1 - t$ remains.
#
# ## How far it extends
#
# ### Any number of sources, and correlated noise
#
# Now let $u = As + n$, where $A$ is an $M \times K$ mixing matrix, and the $K$ sources $s$ are non-negative and sum to one. Let $B$ have the columns $a_i - a_K$, the differences between the columns of $A$.
# Because the sources are bounded, there is a shorter proof, and it allows the channels' noises to be correlated.
#
# ```{prf:theorem} Theorem 114 (Any number of sources, proved)
# :label: result-114
# :nonumber:
#
# In both explanations, let the curves be as in Theorem 113, and let $n$ be Gaussian, independent of $s$, with mean zero and an invertible covariance matrix.
# Fix a channel $m$. In both, let $(As)_m$ not be constant, and let row $m$ of $B$ be a linear combination of the other rows. Then $h_m$ is straight.
# ```
#
# The condition on the rows holds for almost every $A$ with $M \ge K$. The sources may have any distribution, even one with only two values, and the two explanations may differ in $K$.
# The theorem says nothing of a second explanation that breaks the condition, as almost every one with $K > M$ does.
#
# :::{admonition} Proof
# :class: dropdown
#
# We compare how strongly the other channels can change the slope of $\log p$ along channel $m$.
#
# **Units.** In each explanation, scale each channel's noise to a variance of 1, and choose signs so that every $h_j$ increases. As in Theorem 113, $h_j$ is smooth and matches quantiles.
# Each channel is a standard Gaussian plus a bounded variable, so its quantiles are within a fixed distance of the Gaussian's. Hence $h_j(u_j) - u_j$ is bounded.
#
# **The slope of the log-density.** Let $P$ be the inverse of the noise's covariance. Differentiating under the average over $s$ gives
#
# $$
# \nabla \log p(u) = -P u + e(u), \qquad e(u) = P\, \mathbb E[As \mid u] ,
# $$
#
# and $e$ is bounded. The densities are related by $p(u) = \tilde p(h(u)) \prod_j h_j'$. Take logarithms, and differentiate in $u_m$:
#
# $$
# \begin{aligned}
# & -(Pu)_m + e_m(u) \\
# & \quad = h_m' \big[ -(\tilde P h)_m + \tilde e_m(h) \big] + h_m'' / h_m' .
# \end{aligned}
# $$
#
# **If the noise is correlated.** Divide by another channel $u_j$, and let that alone tend to infinity. The bounded terms vanish and $h_j / u_j \to 1$, so the limit is $P_{mj} = h_m'(u_m)\, \tilde P_{mj}$.
# If some such $P_{mj}$ is not zero, then $h_m'$ is constant.
#
# **If it is not.** Otherwise all these $P_{mj}$ and $\tilde P_{mj}$ are zero, so only $e_m$ and $\tilde e_m$ depend on the other channels. Fix $u_m$, and let the others take all values.
# The width of the range of $e_m$ is then $h_m'(u_m)$ times that of $\tilde e_m$.
#
# The distribution of $s$ given $u$ depends on $u$ only through $B^\top P u$, which is the combination of the rows of $B$ with the coefficients $Pu$.
# Here $(Pu)_m = u_m$, and the other channels can give the other coefficients any values, because $P$ is invertible. Row $m$ is a combination of the other rows, so they can make up for any change in $u_m$.
# So the first width does not depend on $u_m$, and for the same reason nor does the second. The first is not zero, since $\partial e_m / \partial u_m$ is the variance of $(As)_m$ given $u$. So $h_m'$ is constant.
# :::
#
# ### Noise of unknown shape
#
# With two sources the noise need not be Gaussian. Say that it has *light tails* if, for every $\delta > 0$, the ratio $\Pr(n > \lambda + \delta) / \Pr(n > \lambda)$ tends to zero as $\lambda$ grows, and the same holds for $-n$.
# Gaussian noise has light tails, and Laplace noise does not.
#
# ```{prf:theorem} Theorem 115 (Other noise, proved)
# :label: result-115
# :nonumber:
#
# In Theorem 113, replace the Gaussians by any noises that have light tails and continuous, positive densities. These may differ between channels and between explanations.
# In both explanations let $t$ be bounded, and let neither end of its support be an isolated point, as holds if $t$ has a density. Then every $h_m$ is straight.
# ```
#
# :::{admonition} Proof
# :class: dropdown
#
# A very large value of channel 2 tells us that $t$ is near an end of its range. Channel 1 then shows its noise alone, shifted a little, and the shift reveals $h_1'$.
#
# **Units.** In each explanation, choose the signs, scale and offsets so that $h_1$ and $h_2$ increase, $u_1 = n_1 - \beta d$ with $\beta \ne 0$, and $u_2 = n_2 - d$. Here $d \ge 0$ is the distance of $t$ from one end of its support.
# Write $\mathbb E_\lambda$ for the mean given $u_2 > \lambda$, and $\mathbb E[d ;\ d > \epsilon]$ for the mean of $d$ with its other values replaced by zero. $\mathbb E_\lambda$ weights each $d$ by $T(\lambda + d)$, where $T(\lambda) = \Pr(n_2 > \lambda)$.
#
# **Small $d$ take all the weight.** For any $\epsilon > 0$, as $\lambda$ grows,
#
# $$
# \frac{\mathbb E_\lambda[d ;\ d > \epsilon]}{\mathbb E_\lambda\, d} \le \frac{\mathbb E\, d}{\mathbb E[d ;\ d < \epsilon / 2]}\, \frac{T(\lambda + \epsilon)}{T(\lambda + \epsilon / 2)} \to 0 .
# $$
#
# The first factor is finite because the end is not isolated, and the second tends to zero because the tails are light. The values $d \le \epsilon$ add at most $\epsilon$ to the mean, so $\mathbb E_\lambda\, d \to 0$.
#
# **The first two terms.** Let $G$ be the distribution function of $n_1$, so that $\Pr(u_1 \le z \mid u_2 > \lambda) = \mathbb E_\lambda\, G(z + \beta d)$. Fix $z$.
# The error of $G(z + \beta d) \approx G(z) + \beta d\, G'(z)$ is as small a multiple of $d$ as we like for $d \le \epsilon$, if $\epsilon$ is small. Beyond, it is a bounded multiple, and by the last step those $d$ are negligible. So as $\lambda$ grows,
#
# $$
# \begin{aligned}
# & \Pr(u_1 \le z \mid u_2 > \lambda) \\
# & \quad = G(z) + \beta\, \mathbb E_\lambda d\, \big( G'(z) + o(1) \big) .
# \end{aligned}
# $$
#
# **Compare the explanations.** The left side is also $\Pr(\tilde u_1 \le h_1(z) \mid \tilde u_2 > h_2(\lambda))$, which has the same expansion with tildes. The limits agree, so $G(z) = \tilde G(h_1(z))$.
# Hence $h_1$ is differentiable, and $G'(z) = \tilde G'(h_1(z))\, h_1'(z)$.
#
# Subtract this limit from both expansions, and divide what remains at $z$ by what remains at 0. The factor $\beta\, \mathbb E_\lambda d$ cancels, as does its counterpart with tildes, which leaves
#
# $$
# \frac{G'(z)}{G'(0)} = \frac{\tilde G'(h_1(z))}{\tilde G'(h_1(0))} .
# $$
#
# Together these give $h_1'(z) = h_1'(0)$. Any channel can take the place of channel 1.
# :::
#
# ### Four counterexamples
#
# - **Noise after the curves.** Let $x_m = g_m(\alpha_m + \beta_m t) + n_m$. For any increasing $\psi$, channels that all equal $y = \psi(t)$, seen through the curves $g_m(\alpha_m + \beta_m \psi^{-1}(y))$, give the very same samples. No number of channels helps.
# - **One channel.** Matching quantiles turns any noisy channel into any other.
# - **Noise whose distribution may depend on $t$.** The right panel of {numref}`fig-bands` is then as good an explanation as the left.
# - **Noise of unknown shape, and two values of $t$.** Let $u_m = t + n_m$, with Gaussian $n_m$, and $t$ equal to 0 or 1. The bent curve $h(u) = u + 0.1 \sin 2 \pi u$ has $h(t + n_m) = t + h(n_m)$, which is the same model with the noise $h(n_m)$. That has light tails too.
#   So Theorem 115 needs a condition on $t$, and Theorem 113 needs Gaussian noise in *both* explanations.
#
# We leave two cases **open**: noise without light tails, and noise that is not Gaussian with more than two sources.
# `tests/theory/test_two_sources.py` checks {eq}`eq-mixed` and the main step of each proof.
#
# ## An estimator
#
# The proofs use derivatives and far tails of a density, which are hard to estimate. But for three or more channels with independent Gaussian noise, a convex loss finds the curves, with no model for the distribution of $t$.
#
# Change the sign of any channel that falls as $t$ rises, and choose each curve's scale and offset so that $f_m(x_m) = t + n_m$. Give channel $m$ the weight $w_m = 1 / \sigma_m^2$, and the share $\pi_m = w_m / \sum_j w_j$. The best estimate of $t$ that is linear and unbiased, and the residuals, are
#
# $$
# z = \sum_m \pi_m f_m(x_m), \qquad r_m = f_m(x_m) - z .
# $$
#
# The residual $r_m$ holds only noise, and has the variance $(1 - \pi_m) / w_m$. It is uncorrelated with the noise in $z$, and both are Gaussian, so it is independent of $z$.
#
# A centred Gaussian $r$ obeys *Stein's identity*, $\mathbb E[r\, \varphi(r)] = \operatorname{Var}(r)\, \mathbb E\, \varphi'(r)$, which is an integration by parts. Apply it with $z$ fixed, when $x_m$ changes with $r_m$ at the rate $1 / f_m'$. For any function $\varphi$ of channel $m$,
#
# $$
# w_m\, \mathbb E[r_m\, \varphi(x_m)] = (1 - \pi_m)\, \mathbb E\, \frac{\varphi'(x_m)}{f_m'(x_m)} .
# $$
#
# The left side minus the right is the rate at which this loss changes when a multiple of $\varphi$ is added to $f_m$:
#
# $$
# L = \sum_m \mathbb E \Big[ \frac{w_m}{2}\, r_m^2 - (1 - \pi_m) \log f_m'(x_m) \Big] .
# $$ (eq-equal-noise)
#
# So the true curves are a stationary point of $L$. For fixed weights $L$ is convex, so with the true weights they minimise it.
# The first term pulls the data onto the line. The second resists shrinking any part of the line, and the two balance where the noise has its assumed size.
#
# We write each curve as a cubic spline, `Phi @ theta`. The weights are unknown, so each round sets them from the residuals' variances, and then takes one Newton step on $L$.
# We call this the *equal-noise estimator*. We have no proof that the rounds converge.
#
# ```{literalinclude} ../book/cnae_book/equal_noise.py
# :pyobject: equalize_noise
# ```
#
# :::{admonition} The splines
# :class: dropdown
#
# ```{literalinclude} ../book/cnae_book/equal_noise.py
# :pyobject: spline_basis
# ```
# :::
#
# We score it by *dist*, the sine of the angle between the true $t$ and the output's first principal component, each taken as a centred vector of samples: 0 is exact, and 1 is unrelated. Noise keeps even the true curves above 0.
# Here are 5,000 samples of five channels, with the five test curves of {cite:t}`lyu2021`, at a signal-to-noise ratio (SNR) of 40 dB.

# %%
S, X, U = draw("skewed", "Gaussian", snr_db=40, channels=5, n=5000, seed=0)
outputs = {"raw data": X, "equal noise": equalize_noise(X), "true curves": U}
dist = {name: subspace_distance(S, F) for name, F in outputs.items()}
assert dist["equal noise"] < 1.3 * dist["true curves"] < dist["raw data"], (
    "With the chapter's own settings, the estimator comes near the true curves."
)
for name, value in dist.items():
    print(f"{name:12} dist {value:.3f}")

# %% [markdown]
# From 20 to 40 dB, the estimator's mean dist is at most {glue:text}`two_worst_mean` times that of the true curves ({numref}`fig-two-sources`). The worst single trial there has {glue:text}`two_worst_trial` times their dist.
# The raw data have {glue:text}`two_raw_low` to {glue:text}`two_raw_high` times it. *Normal scores*, which make each channel Gaussian, do poorly because $t$ is not Gaussian.
#
# Each point is the mean of 20 trials, each with its own standard Gaussian $A$, on seeds that were not used to develop the estimator.
# A *skewed* $t$ is drawn from Beta(2, 5), and a *bimodal* one from Beta(3, 9) or Beta(9, 3) with equal chance.

# %% mystnb={"figure": {"caption": "Mean dist (lower is better) against the SNR, for five channels and 5,000 samples, with Gaussian noise before the curves.", "name": "fig-two-sources"}, "image": {"alt": "Two panels. In each, the estimator's line follows that of the true curves down to 40 dB and then levels off, well below those of the raw data and normal scores."}} tags=["hide-input"]
names = {
    "dist": "equal noise",
    "true_dist": "true curves",
    "raw_dist": "raw data",
    "normal_scores_dist": "normal scores",
}
trials = load("two_sources").rename(columns=names)
usual = trials.query("noise == 'Gaussian' and channels == 5 and n == 5000")
means = usual.groupby(["law", "snr_db"], sort=False)[list(names.values())].mean()
ratios = means.div(means["true curves"], axis=0).query("20 <= snr_db <= 40")
assert ratios["equal noise"].max() < 1.3, (
    "With the chapter's own settings, the estimator is near the true curves from 20 to 40 dB."
)
figures.against_noise(means)
plt.show()

# %% tags=["remove-cell"]
single = usual.query("20 <= snr_db <= 40").eval("`equal noise` / `true curves`")
quote({"two_worst_mean": ratios["equal noise"].max()}, 3)
quote(
    {
        "two_worst_trial": single.max(),
        "two_raw_low": ratios["raw data"].min(),
        "two_raw_high": ratios["raw data"].max(),
    }
)

# %% [markdown]
# ### Where it fails
#
# **With too little noise, it stops improving.** Beyond 40 dB the splines' own error can exceed the noise, and is mistaken for it. The band's width is also measured from a limited number of samples, however narrow it is.
#
# **With the wrong kind of noise, it is wrong and gives no warning.** If the noise grows with $t$, the estimator bends the curves to even it out, and does worse than the raw data.
# If the noise comes after the curves, its dist at 60 dB is several times that of the true curves. This is why the estimator is not in the library.
# Correlated noise harms it too, although Theorem 114 says that the curves are determined. Laplace noise, three channels or 200 samples cost little.
#
# Each row of the table changes the skewed case at 30 dB as it says, and gives the mean dist of 20 trials.
# For noise after the curves, the true curves themselves do poorly, since undoing a flat part of a curve magnifies the noise.

# %% tags=["hide-input"]
cases = {
    "no change": ("Gaussian", 30, 5, 5000),
    "Laplace noise": ("Laplace", 30, 5, 5000),
    "3 channels": ("Gaussian", 30, 3, 5000),
    "200 samples": ("Gaussian", 30, 5, 200),
    "noise with a correlation of 0.5": ("correlated", 30, 5, 5000),
    "noise variance proportional to t": ("growing", 30, 5, 5000),
    "noise after the curves": ("after", 30, 5, 5000),
    "noise after the curves, 60 dB": ("after", 60, 5, 5000),
}
groups = trials.query("law == 'skewed'").groupby(["noise", "snr_db", "channels", "n"])
table = pd.DataFrame(
    {name: groups.get_group(case)[list(names.values())[:3]].mean() for name, case in cases.items()}
).T
excess = table["equal noise"] / table["true curves"]
assert excess.iloc[:4].max() < 1.3 < excess.iloc[[4, 5, 7]].min(), (
    "With the chapter's own settings, only the wrong kinds of noise do much harm."
)
assert table["equal noise"].iloc[5] > table["raw data"].iloc[5], (
    "With the chapter's own settings, growing noise makes the estimator worse than no curve."
)
table.map(number)

# %% [markdown]
# ## What was known before
#
# We found no statement of Theorems 113 to 115, but they are close to known results, and may in part follow from them.
# Our search was short, and we could read none of these works in full.
#
# - {cite:t}`hu2008` identify nonlinear models of a hidden variable that is measured with error. We could not open that paper, and know it from a summary of {cite:t}`zheng2025`, who extend its approach to noise inside a nonlinear function.
#   Their abstract claims that the hidden variables are identified up to "trivial indeterminacies". We could not check whether those include a monotone stretch, which is the whole question here.
# - {cite:t}`lin2014` estimate unknown transformations of several outcomes that share latent variables. By its abstract and keywords, their model is a normal one, so the case of a Gaussian $t$ is probably theirs or older.
# - {cite:t}`chiappori2015` identify an unknown transformation of a regression's response, by explicit formulas. There the regressors are observed. We read the abstract of a draft, and could not confirm the journal and year.
# - Two durations whose hazard rates share one unknown factor, a *shared frailty*, obey {eq}`eq-two-sources` with two channels and extreme-value noise.
#   Identifying such models is an established subject, so the use of only two channels is not new. We read the abstract of one recent treatment, by {cite:t}`bonev2025`.
# - Choosing a curve so that the residuals have one variance is the idea of AVAS {cite:p}`tibshirani1988`, which we know from the manual of its R package.
# - A working paper, "Nonparametric Identification of a Nonlinear Panel Model with Application to Duration Analysis with Multiple Spells", may be closer than any of these. We could see only its title.
#
# ## What this shows, and what it does not
#
# The theorems concern the exact distribution of the data, and say nothing of how many samples are needed. They put an assumption about the noise in the place of a third source.
# For noise after the curves, that assumption is false, so it must come from knowledge of the instrument. All the trials here are simulated.

# %% [markdown]
# ## Try this
#
# **1.** At 60 dB, is the estimator limited by its splines? Fit `draw("skewed", "Gaussian", 60, 5, 5000, seed)` for a few seeds, with 4, 8 and 32 `pieces`.
#
# :::{admonition} Solution
# :class: dropdown solution
#
# In part. More pieces lower the mean dist, but it stays above that of the true curves, because the width of the band is estimated from only 5,000 samples.
# :::

# %% tags=["solution"]
quiet = [draw("skewed", "Gaussian", 60, 5, 5000, seed) for seed in range(4)]
errors = {
    f"{pieces} pieces": np.mean(
        [subspace_distance(S, equalize_noise(X, pieces)) for S, X, _ in quiet]
    )
    for pieces in (4, 8, 32)
}
errors["true curves"] = np.mean([subspace_distance(S, U) for S, _, U in quiet])
assert pd.Series(errors).is_monotonic_decreasing, (
    "With the chapter's own settings, more pieces help, and the true curves stay ahead."
)
for name, value in errors.items():
    print(f"{name:12} dist {value:.3f}")

# %% [markdown]
# **2.** Why does the estimator need three channels, when Theorem 113 needs only two?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# With two channels, both residuals are multiples of $f_1 - f_2$. Its variance gives $\sigma_1^2 + \sigma_2^2$, but not each term, so the update cannot find the shares $\pi_m$.
# :::
