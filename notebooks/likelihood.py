# %% [markdown]
# # One model, and its likelihood
#
# How well can noisy, nonlinear mixtures be unmixed when the pure spectra, the nonlinearity and the noise level are all unknown?
# In our simulations, maximum likelihood is usually almost as accurate as an estimator given all three, and also provides error bars.
#
# This chapter derives the likelihood that {class}`~cnae_lib.Unmixer` maximises. It assumes that you know Bayes' rule.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np

from cnae_book.collected import noisy_trials
from cnae_book.figures import beyond
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import quote
from cnae_book.stored import load
from cnae_lib import MVES, SplineLinearizer, Unmixer
from cnae_lib.datasets import make_mixture
from cnae_lib.metrics import abundance_rmse, match_components

use_style()

# %% [markdown]
# ## Noise inflates the simplex
#
# A sample $x$ is a spectrum of $M$ channels. It mixes $K$ pure spectra, the *endmembers*, in proportions called *abundances*, and each channel then passes through an unknown curve $g_m$. Abundances are non-negative and sum to one, so they lie in a *simplex*: a triangle if $K = 3$.
#
# One approach undoes the curves with [SplineLinearizer](direct_solver.ipynb), and finds the minimum-volume enclosing simplex (MVES) of the samples. But noise moves samples outside the true simplex, so the enclosing one is too large and the abundances are biased towards its centre. `Unmixer` models the noise, which reduces this error ({numref}`fig-inflation`).

# %% mystnb={"figure": {"caption": "True and estimated abundances of 1,500 samples at a signal-to-noise ratio of 20 dB. Colours show the true abundances.", "name": "fig-inflation"}, "image": {"alt": "Three triangles of points. The middle cloud does not reach its triangle's sides."}}
data = make_mixture(1500, A=2 * np.eye(3), snr_db=20, noise="before", random_state=0)
model = Unmixer(n_components=3, random_state=0).fit(data.X)

estimates = {
    "truth": data.S,
    "SplineLinearizer, MVES": MVES(3, random_state=0).fit_transform(
        SplineLinearizer(3).fit_transform(data.X)
    ),
    "Unmixer": model.transform(data.X),
}
_, enclosed, ours = (abundance_rmse(data.S, S) for S in estimates.values())
assert ours < 0.85 * enclosed, "With the chapter's own settings, Unmixer beats MVES."
beyond.triangles(data.S, {name: S[:, match_components(data.S, S)] for name, S in estimates.items()})
plt.show()

# %% [markdown]
# ## The model
#
# Let $f = g^{-1}$ undo the curves. The model is
#
# $$
# f(x) = b\, A s + N u + v .
# $$ (eq-unmixer)
#
# | Symbol | Meaning | Assumption |
# |---|---|---|
# | $f$ | inverse curves | Linear, or increasing cubic splines: one shared by all channels, or one for each |
# | $A$ | vertices of the simplex | Column $k$ is $f$ of endmember $k$. Known endmembers are held fixed |
# | $s$ | abundances | Dirichlet distribution with parameters $\alpha$, which is uniform if they are all 1 |
# | $b$ | brightness, which scales a whole sample | Equal to 1, or distributed around 1 with a fitted width |
# | $N u$ | nuisance variation, such as baseline drift | $N$ has up to three columns, and $u$ is standard Gaussian |
# | $v$ | noise | Gaussian, with variance $\sigma_m^2$ in channel $m$ |
#
# As in factor analysis, we call $z = (bs, u)$ the *factors* and $L = [A\ N]$ the *loadings*, so that $f(x) = Lz + v$.
#
# Here noise is added before the curve, whereas a detector adds it afterwards. To first order, an error $\varepsilon$ in $x_m$ changes $f_m(x_m)$ by $f_m' \varepsilon$, so {eq}`eq-unmixer` also describes detector noise, with variance $(f_m' \sigma_m)^2$. `Unmixer` tries both kinds.
#
# *Spikes*, values whose residuals exceed five times both the noise level and the sample's typical residual, are ignored. *Clipped* values, which pile up at a channel's highest or lowest reading, count only as bounds on the true value.
#
# ## The likelihood
#
# The factors are unknown, so we integrate over their prior $p(z)$. With $\Sigma$ the diagonal covariance of the noise, the density of a sample is
#
# $$
# p(x) = \prod_m f_m'(x_m) \int \mathcal N\big(f(x);\, Lz,\, \Sigma\big)\ p(z)\ dz .
# $$ (eq-likelihood)
#
# The product of slopes is the Jacobian of $f$, without which the fit would shrink $f$ to a constant. The integral favours a small simplex, because a large one spreads the same probability more thinly. Unlike MVES, it lets a sample lie outside if noise can explain that.
#
# The integral has no closed form. Its integrand is a Gaussian in $z$ times one Dirichlet term for each side $z_k = 0$ of the simplex: $t_k(z_k) = z_k^{\alpha_k - 1}$ for $z_k > 0$, and zero otherwise.
# If $b = 1$, we integrate over the plane where the first $K$ factors sum to one. Otherwise, changing variables from $(b, s)$ to $bs$ multiplies the integrand by $b^{1 - \sum_k \alpha_k}$. To cancel this, we choose the prior of $b$ to be a Gaussian times $b^{\sum_k \alpha_k - 1}$.
#
# *Expectation propagation* {cite:p}`minka2001` replaces each $t_k$ by a Gaussian term $\tilde t_k$. The integrand becomes a Gaussian $q(z)$, with mean $\bar z$ and covariance $C$, and the terms are updated in turn:
#
# 1. Divide the marginal $q(z_k)$ by $\tilde t_k$. The result is a one-dimensional Gaussian, the *cavity distribution*.
# 2. Multiply it by the true $t_k$, and compute the product's mean $\mu$ and variance $w$, by one-dimensional integration.
# 3. Choose $\tilde t_k$ so that $q(z_k)$ has that mean and variance. The other factors follow by linear regression on $z_k$, whose coefficients $c$ are column $k$ of $C$ divided by $C_{kk}$:
#
# $$
# \bar z \leftarrow \bar z + c\, (\mu - \bar z_k), \qquad C \leftarrow C + c\, c^\top (w - C_{kk}) .
# $$ (eq-side)
#
# The code (`cnae_lib/unmixer/lanes.py`) makes three passes over the $K$ sides. It convolves each $t_k$ with a narrow Gaussian, to keep the likelihood smooth on noise-free data.
# The final $q$ approximates the *posterior*, the distribution of $z$ given $x$. The estimated abundances are the first $K$ entries of $\bar z$, divided by their sum.
#
# ## The fit
#
# The fit minimises $-\sum_i \log p(x_i)$, plus weak penalties that favour smooth curves, $\alpha$ near 1 and similar noise in all channels. For any parameter $\theta$, differentiating under the integral gives *Fisher's identity*:
#
# $$
# \nabla_\theta \log p(x) = \int \frac{p(x, z)}{p(x)}\, \nabla_\theta \log p(x, z)\ dz = \mathbb E\big[\nabla_\theta \log p(x, z) \mid x\big] .
# $$ (eq-fisher)
#
# So we can differentiate as if the factors were known, and then average over their posterior. The gradient for the loadings needs only $\bar z$ and $C$ (Exercise 1):
#
# $$
# \nabla_L \log p(x) = \Sigma^{-1} \big[ (f(x) - L \bar z)\, \bar z^\top - L C \big] .
# $$ (eq-loadings)
#
# The code sums the negative gradient over the samples. Its `W` is the diagonal of $\Sigma^{-1}$, and `pulls` is $\Sigma^{-1}(f(x) - L\bar z)$:
#
# ```{literalinclude} ../cnae_lib/unmixer/objective.py
# :start-at: spread = weighted_sums
# :end-at: of_loadings = drift
# :dedent: 8
# ```
#
# The optimiser is L-BFGS, initialised by `SplineLinearizer`'s method and MVES. A fitted $\alpha_k > 1$ implies that samples thin out gradually towards side $k$. If a likelihood-ratio test finds that they stop abruptly instead, the fit is repeated with $\alpha$ held at 1 or less. [Held-out samples](trust.ipynb#the-rules) select the kind of curve, and whether to include $b$ and $Nu$.
#
# ## When the samples follow another distribution
#
# The likelihood assumes a distribution for the abundances, and designed experiments break that assumption: a monitor's test patches lie on a grid, or exactly on the simplex's faces. A curve can then gain likelihood by spreading the samples as the prior expects, although that lifts them off the plane. The loss grows with the number of channels and the gain does not, so this matters only with few channels.
#
# With 16 channels or fewer, `Unmixer` therefore compares its curves with [SplineLinearizer](direct_solver.ipynb)'s, which assume no distribution. Each set defines a surface, and we measure the samples' mean squared distance from it, with every channel standardised. `SplineLinearizer`'s curves are kept if the likelihood's distance is over 1.1 times theirs, or twice theirs if it chose a simpler curve. Loud noise biases that solver, so both factors double if it leaves over 2.5% of a channel's spread. A simpler curve that leaves only white noise always stays.
# The simplex is then fitted with those curves held, $\alpha \le 1$, the same relative noise in every channel, and no value treated as clipped.
#
# ## Against the oracle
#
# `Unmixer` is nearly as accurate as the [Bayes oracle](noise.ipynb), the best estimator that knows $A$, $g$ and the noise level. We simulate the setting of [Tables 3 and 4](noise.ipynb#gaussian-matrices) of {cite:t}`lyu2021`, with a random Gaussian $A$, at four signal-to-noise ratios (SNR).
# The error is the subspace distance, dist, between the estimated and the true abundances: 0 at best, and 1 at worst. Each entry is `Unmixer`'s median dist divided by the oracle's, so 1 is a tie.

# %% tags=["hide-input"]
trials = noisy_trials().query("matrix == 'gaussian'")
medians = trials.pivot_table("dist", ["method", "noise"], "snr_db", aggfunc="median")
ratios = medians.loc["Unmixer"] / medians.loc["Bayes oracle"]
assert (ratios <= 1.3).all(axis=None), "In the stored runs, Unmixer is close to the oracle."
table = ratios.rename(index="noise {} the curves".format, columns="{:g} dB".format)
table.map("{:.2f}".format).rename_axis(index=None, columns="SNR")

# %% [markdown]
# At 10 dB with noise after the curves, `Unmixer` fails. Its median dist is about 1, and the ratio looks mild only because the oracle does badly too. The first-order treatment of detector noise is inaccurate there. Elsewhere, medians hide a few failed fits, which raise the means in the linked tables.
#
# ## Coverage of the error bars
#
# An error bar is a standard deviation, so about 68% of true abundances should lie within one bar of their estimates, and 95% within two. In the simulations above, the fraction within two bars (the *coverage*) is {glue:text}`cover_median` in the median trial, but only {glue:text}`cover_worst` in the worst ({numref}`fig-coverage`).
#
# An abundance's variance has two parts. The sample's own noise gives the posterior covariance $C$. The covariance of the fitted curves and vertices is approximated by the objective's inverse Hessian (Laplace's approximation), and propagated to the abundances to first order. Neither part allows for a wrong local minimum or a wrong model.
#
# With little noise, the likelihood has a sharp edge where a side meets a sample, and the Hessian misses how far the side could move. So we also draw simplices from their posterior by Gibbs sampling, and use the larger of the two variances. Moving vertex $j$ along its edge to vertex $k$ multiplies every sample's $s_j$ by some $c$, and divides the volume by $c$. The likelihood of $n$ uniformly distributed compositions is then proportional to $c^n$, up to the largest $c$ that keeps them all inside:
#
# $$
# c = \Big(1 + \min_i \frac{s_{ik}}{s_{ij}}\Big)\, e^{-E/n}, \qquad E \sim \text{Exponential}(1) .
# $$ (eq-side-draw)
#
# Each side is thus uncertain by about $1/n$. Here $n$ counts distinct compositions, since repeats say nothing new about the sides. It is raised for a side at which samples crowd, and is infinite if $K > 2$ and every vertex has a sample on it. The bars still assume that the samples reach every side.
#
# If `SplineLinearizer`'s curves were kept, they may have absorbed model error, which leaves no residual. We assume that they absorbed as much smooth misfit as they left, and widen the bars to match. This is a rule of thumb, chosen with five measured monitors in view.

# %% tags=["hide-input"]
S = model.transform(data.X)
order = match_components(data.S, S)
covered = np.abs(S[:, order] - data.S) < 2 * model.error_bars(data.X)[:, order]
assert 0.88 < covered.mean() < 0.99, "With the chapter's own settings, two bars cover about 95%."

# %% mystnb={"figure": {"caption": "Coverage of the error bars in each simulated trial. Dotted lines mark 68% and 95%.", "name": "fig-coverage"}, "image": {"alt": "Points that cluster near two dotted lines, with some below."}} tags=["hide-input"]
bars = trials.query("method == 'Unmixer'")
assert bars["within_2"].median() > 0.88, "In the stored runs, two bars cover about 95%."
beyond.coverage(bars)
plt.show()

# %% tags=["remove-cell"]
scenes = load("scenes").set_index(["scene", "method"]).sort_index()
linear, hapke = (scenes.loc[name, "Unmixer"] for name in ("linear", "hapke"))
linear_ratio = linear["rmse"] / linear["rmse_of_true_endmembers"]
assert (linear["chosen"] == "linear").all(), "In the stored runs, the linear model is chosen."
assert (linear_ratio <= 1.5).all(), "In the stored runs, finding the endmembers costs little."
assert hapke["rmse"].max() <= 0.01, "In the stored runs, Hapke's curve is undone."
quote(
    {
        "cover_median": f"{bars['within_2'].median():.0%}",
        "cover_worst": f"{bars['within_2'].min():.0%}",
        "linear_ratio": f"{linear_ratio.mean():.2f}",
        "hapke_rmse": hapke["rmse"].mean(),
        "hapke_linear": scenes.loc["hapke", "no curve"]["rmse"].mean(),
    }
)

# %% [markdown]
# ## Many channels
#
# The method also handles many channels. Two simulated scenes mix four minerals in 5,000 samples of 224 channels, with $\alpha = 0.5$ and three random seeds. We report the root mean square error (RMSE) of the abundances.
#
# - In the **linear scene**, reflectances mix linearly, at an SNR of 40 dB. `Unmixer` always selects the linear model, and its RMSE is {glue:text}`linear_ratio` times that of least squares with the *true* endmembers.
# - In the **Hapke scene**, the minerals mix nonlinearly, by [Hapke's model of powders](real_mixtures.ipynb#powders-in-the-laboratory). The RMSE is {glue:text}`hapke_rmse`, against {glue:text}`hapke_linear` with `curve="linear"`.
#
# ## What this shows, and what it does not
#
# The oracle itself is poor at 10 dB, so matching it there does not mean that the abundances are recovered.
#
# These abundances were drawn from a Dirichlet distribution, as the model assumes. [Real mixtures](real_mixtures.ipynb) are harder.
#
# Regenerate with `make reproduce ONLY="noisy scenes"`.
#
# ## Try this
#
# **1.** Derive {eq}`eq-loadings` from {eq}`eq-fisher`. What would go wrong without the term $LC$?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# In $\log p(x, z)$, only $-\tfrac12 (f(x) - Lz)^\top \Sigma^{-1} (f(x) - Lz)$ depends on $L$. Its gradient is $\Sigma^{-1} (f(x) - Lz)\, z^\top$. Average this over the posterior, using $\mathbb E[z z^\top] = \bar z \bar z^\top + C$.
#
# Without $LC$, the fit would treat $\bar z$ as exact. A larger simplex can always fit the noise more closely, so nothing would stop the vertices from moving outwards.
# :::
