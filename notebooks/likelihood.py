# %% [markdown]
# # One model, and its likelihood
#
# The [Bayes oracle](noise.ipynb) is told the matrix, the curves and the noise level. How much is lost by not being told?
# Usually very little: maximising the likelihood, with the abundances integrated out, comes close to the oracle and gives error bars as well.
#
# {class}`~cnae_lib.Unmixer` is the library's estimator for the whole job: it learns the curves, finds the endmembers, and returns abundances.
# This chapter is for a reader who knows Bayes' rule, and wants to know what it computes.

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
# Noise throws samples outside the true simplex. MVES must enclose them all, so its simplex grows and every abundance is pulled towards the middle ({numref}`fig-inflation`).

# %% mystnb={"figure": {"caption": "True and estimated abundances of 1,500 samples at 20 dB, coloured by the truth.", "name": "fig-inflation"}, "image": {"alt": "Three triangles of points. The middle cloud does not reach its triangle's sides."}}
data = make_mixture(1500, A=2 * np.eye(3), snr_db=20, noise="before", random_state=0)
model = Unmixer(n_components=3, random_state=0).fit(data.X)

estimates = {
    "truth": data.S,
    "splines, then MVES": MVES(3, random_state=0).fit_transform(
        SplineLinearizer(3).fit_transform(data.X)
    ),
    "Unmixer": model.transform(data.X),
}
_, enclosed, ours = (abundance_rmse(data.S, S) for S in estimates.values())
assert ours < 0.85 * enclosed, "With the chapter's own settings, Unmixer beats the enclosure."
beyond.triangles(data.S, {name: S[:, match_components(data.S, S)] for name, S in estimates.items()})
plt.show()

# %% [markdown]
# ## The model
#
# The cure is to say how a sample comes about, noise and all. With its curves undone by $f = g^{-1}$, a sample is
#
# $$
# f(x) = b\, A s + N u + v .
# $$ (eq-unmixer)
#
# | Symbol | Name | Its law |
# |---|---|---|
# | $f$ | the curves | Rising cubic splines: straight, one for all channels, or one for each |
# | $A$ | the corners | Column $k$ is $f$ of endmember $k$ |
# | $s$ | the abundances | Dirichlet with parameters $\alpha$, which is uniform on the simplex when they are all 1 |
# | $b$ | the brightness | Exactly 1, or spread about 1 with a fitted width |
# | $N u$ | the nuisance | Up to three directions in which samples vary whatever they are made of, such as a drifting baseline. $u$ is standard Gaussian |
# | $v$ | the noise | Gaussian, with a variance $\sigma_m^2$ for each channel $m$ |
#
# Together, $z = (bs, u)$ are the sample's *factors*, and $L = [A\ N]$ are their *loadings*, so that $f(x) = Lz + v$.
#
# A detector adds its noise after the curve. To first order, a step $\varepsilon$ in $x_m$ is a step $f_m' \varepsilon$ in $f_m(x_m)$, so such noise fits {eq}`eq-unmixer` too, with variance $(f_m' \sigma_m)^2$. Both places are tried.
#
# Two kinds of value get no weight. A *spike* misses its prediction by five times both its noise and its sample's usual miss.
# A *clipped* value sits in a pile at a channel's highest or lowest reading, and says only that the truth lies there or beyond.
#
# ## The likelihood
#
# The factors are unknown, so we integrate over their law $p(z)$. With $\Sigma$ the noise's diagonal covariance, the density of a sample is
#
# $$
# p(x) = \prod_m f_m'(x_m) \int \mathcal N\big(f(x);\, Lz,\, \Sigma\big)\ p(z)\ dz .
# $$ (eq-likelihood)
#
# The product of slopes is the change of variables from $f(x)$ to $x$, and stops $f$ from shrinking. The integral falls as the simplex grows, since the same probability is spread more thinly.
# That favours a small simplex, but softly: a sample may lie outside if noise can explain it.
#
# If $b = 1$, the first $K$ factors sum to 1, and we integrate over that plane. Otherwise $b$ has a Gaussian density times $b^{\sum_k \alpha_k - 1}$, which cancels the power of $b$ that comes from changing variables to $bs$.
# Either way, the integrand is a Gaussian in $z$ times one term for each side of the simplex, $t_k(z_k) = z_k^{\alpha_k - 1}$ where $z_k > 0$, and zero elsewhere.
# *Expectation propagation* {cite:p}`minka2001` stands a Gaussian term $\tilde t_k(z_k)$ in for each $t_k$, so that the whole is a Gaussian $q(z)$, and improves the terms in turn:
#
# 1. Divide $\tilde t_k$ out of $q$'s law for $z_k$. What is left is a Gaussian in one variable, with mean `centre` and variance `rest`.
# 2. Multiply that by the true $t_k$. The product has a mean $\mu$ and a variance $w$, which are integrals in one variable.
# 3. Choose $\tilde t_k$ so that $q$ gives $z_k$ this mean and variance. The other factors follow by regression on $z_k$. If $q$ has mean $\bar z$ and covariance $C$, and $c$ is column $k$ of $C$ over $C_{kk}$, then
#
# $$
# \bar z \leftarrow \bar z + c\, (\mu - \bar z_k), \qquad C \leftarrow C + c\, c^\top (w - C_{kk}) .
# $$ (eq-side)
#
# Three rounds over the $K$ sides are enough. In the code, `s` counts the samples of a batch, `gain` is $c$ and `new` ends as $w$. `side_width` gives each side a tiny width, which keeps the likelihood smooth on data with no noise.
#
# ```{literalinclude} ../cnae_lib/unmixer/lanes.py
# :start-at: for step in range(SWEEPS
# :end-before: _store(block, 1.0
# :dedent: 8
# ```
#
# The result is each sample's *posterior*, the law of its factors given $x$. The first $K$ entries of its mean estimate $bs$, and dividing by their sum gives the abundances.
#
# ## The fit
#
# Every fit minimises $-\sum_i \log p(x_i)$, plus weak penalties that keep the curves smooth, $\alpha$ near 1 and the channels' noise alike. For any parameter $\theta$,
#
# $$
# \nabla_\theta \log p(x) = \int \frac{p(x, z)}{p(x)}\, \nabla_\theta \log p(x, z)\ dz = \mathbb E\big[\nabla_\theta \log p(x, z) \mid x\big] .
# $$ (eq-fisher)
#
# This is Fisher's identity: the gradient is the one that known factors would give, averaged over their posterior. For the loadings, $\log p(x, z)$ is quadratic, so only $\bar z$ and $C$ enter:
#
# $$
# \nabla_L \log p(x) = \Sigma^{-1} \big[ (f(x) - L \bar z)\, \bar z^\top - L C \big] .
# $$ (eq-loadings)
#
# The code sums minus that over the samples, with `W` for the diagonal of $\Sigma^{-1}$ and `pulls` for $\Sigma^{-1}(f(x) - L\bar z)$:
#
# ```{literalinclude} ../cnae_lib/unmixer/objective.py
# :start-at: spread = weighted_sums
# :end-at: of_loadings = drift
# :dedent: 8
# ```
#
# The tests compare the whole gradient with finite differences. L-BFGS follows it, from [splines](direct_solver.ipynb) and MVES as a start, until a Newton step promises almost nothing.
# An $\alpha$ over 1 says that samples fade away towards a side. If the nearest ones stop at a sharp edge instead, the fit is repeated with $\alpha$ held at 1 or less.
# Known endmembers are entries of $A$ that the fit holds fixed. [A held-out score](trust.ipynb#the-rules) decides which parts of the model to use.
#
# ## Against the oracle
#
# These are the trials of [Tables 3 and 4](noise.ipynb#gaussian-matrices), with Gaussian $A$. Each entry is Unmixer's median dist divided by the oracle's.

# %% tags=["hide-input"]
trials = noisy_trials().query("matrix == 'gaussian'")
medians = trials.pivot_table("dist", ["method", "noise"], "snr_db", aggfunc="median")
ratios = medians.loc["Unmixer"] / medians.loc["Bayes oracle"]
assert (ratios <= 1.3).all(axis=None), "In the stored runs, Unmixer is close to the oracle."
table = ratios.rename(index="noise {} the curves".format, columns="{:g} dB".format)
table.map("{:.2f}".format).rename_axis(index=None, columns="ratio of dist")

# %% [markdown]
# The gap is widest at 10 dB with the noise after the curves, where a step of the noise is too long for the first-order rule. Medians hide the few failed fits, which raise the means in those tables.
#
# ## Are the error bars honest?
#
# An error bar is a standard deviation with two parts. The sample's own noise gives $C$.
# Errors in the curves and the corners move all samples together. Their covariance is taken to be the inverse of the objective's curvature at its minimum (Laplace's approximation), and is carried over to the abundances to first order.
#
# If the bars are honest, about 68% of true abundances lie within one bar of their estimates, and 95% within two ({numref}`fig-coverage`).

# %%
S = model.transform(data.X)
order = match_components(data.S, S)
covered = np.abs(S[:, order] - data.S) < 2 * model.error_bars(data.X)[:, order]
assert 0.88 < covered.mean() < 0.99, "With the chapter's own settings, two bars cover about 95%."

# %% mystnb={"figure": {"caption": "Coverage of the error bars in each trial of Tables 3 and 4. Dotted lines mark 68% and 95%.", "name": "fig-coverage"}, "image": {"alt": "Points that cluster near two dotted lines, with some below."}} tags=["hide-input"]
bars = trials.query("method == 'Unmixer'")
assert bars["within_2"].median() > 0.88, "In the stored runs, two bars cover about 95%."
beyond.coverage(bars)
plt.show()

# %% tags=["remove-cell"]
scenes = load("scenes").set_index(["scene", "method"]).sort_index()
linear, hapke = (scenes.loc[name, "Unmixer"] for name in ("linear", "hapke"))
linear_ratio = linear["rmse"] / linear["rmse_of_true_endmembers"]
assert (linear["chosen"] == "linear").all(), "In the stored runs, no curve is invented."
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
# Two bars cover {glue:text}`cover_median` in the median trial, and {glue:text}`cover_worst` in the worst.
# Laplace's approximation describes the minimum that was found. It cannot see another one, or a wrong model.
#
# ## Many channels
#
# Two simulated scenes mix four minerals over 224 bands, with 5,000 samples from Dirichlet(0.5) and three seeds each.
#
# - In the **linear scene** reflectances mix, with noise at 40 dB. `Unmixer` answers "linear" every time, and the root mean square error (RMSE) of its abundances is {glue:text}`linear_ratio` times that of least squares with the *true* endmembers.
# - In the **Hapke scene** the minerals mix [as powders](real_mixtures.ipynb#powders-in-the-laboratory), which bends every band. Its RMSE is {glue:text}`hapke_rmse`, against {glue:text}`hapke_linear` with `curve="linear"`.
#
# ## What this shows, and what it does not
#
# When the model is right, not knowing its parameters costs little. The oracle itself is poor at 10 dB, so being close to it there is no recovery.
#
# These sources were drawn from a Dirichlet law, as the model assumes. [Real mixtures](real_mixtures.ipynb) are not so kind.
#
# Regenerate with `make reproduce ONLY="noisy scenes"`.
#
# ## Try this
#
# **1.** Are the error bars longer or shorter near the sides of the triangle? Why?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Shorter. A side cuts off part of the Gaussian that the noise allows, and what is left is narrower. That is step 2 above.
# :::

# %% tags=["solution"]
lengths = model.error_bars(data.X)
near, far = lengths[S < 0.05].mean(), lengths[(S > 0.3) & (S < 0.6)].mean()
assert near < far, "With the chapter's own settings, bars are shorter near a side."
print(f"Mean error bar: {near:.2f} near a side, and {far:.2f} far from it")

# %% [markdown]
# **2.** Derive {eq}`eq-loadings` from {eq}`eq-fisher`. What would go wrong without the term $LC$?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Only $-\tfrac12 (f(x) - Lz)^\top \Sigma^{-1} (f(x) - Lz)$ depends on $L$, and its gradient is $\Sigma^{-1} (f(x) - Lz)\, z^\top$. Now average, with $\mathbb E[z z^\top] = \bar z \bar z^\top + C$.
#
# Without $LC$, the fit would treat $\bar z$ as exact. A larger simplex can always follow the noise more closely, so nothing would stop the corners from moving outwards.
# :::
