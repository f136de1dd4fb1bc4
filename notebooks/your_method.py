# %% [markdown]
# # Your own method
#
# How does your unmixing method compare with those of {cite:t}`lyu2021`?
# Write it as a scikit-learn transformer, and {func}`~cnae_book.compare` scores it on the simulations of their Tables 1 to 4, or on your own problem.
#
# The data are $x = g(As)$: sources $s$ that sum to one, mixed by a matrix $A$, with an unknown nonlinear curve $g_m$ on each of $M$ channels. A method must undo the curves.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import Markdown
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from torch import nn

from cnae_book import compare, latex_table, markdown_table, plot_trials
from cnae_lib import solve_alm
from cnae_lib.linearize import Recipe

# %% [markdown]
# ## An idea: polynomials
#
# The paper's constrained neural autoencoder (CNAE) trains a network $f_m$ for each channel, so that $\sum_m f_m(x_m)$ is constant, which undoes the curves. We try polynomials instead.
#
# Let the columns of $B_m$ be centred, orthonormal polynomials in channel $m$, evaluated at the samples.
# Then $B_m w_m$ holds the values of a curve $f_m$, and the sum varies least at
#
# $$
# \min_{\lVert w \rVert = 1} \bigl\lVert B_1 w_1 + \dots + B_M w_M \bigr\rVert^2 .
# $$ (eq-polynomials)
#
# Here $w$ stacks the $w_m$, and its unit norm excludes $f = 0$.
# The solution is the last right singular vector of $[B_1, \dots, B_M]$.


# %%
class Polynomials(TransformerMixin, BaseEstimator):
    def __init__(self, degree=9):
        self.degree = degree

    def fit(self, X, y=None):
        self.bases_ = [
            make_pipeline(
                StandardScaler(),
                PolynomialFeatures(self.degree, include_bias=False),
                PCA(whiten=True, svd_solver="full"),
            ).fit(X[:, [m]])
            for m in range(X.shape[1])
        ]
        w = np.linalg.svd(np.hstack(self._expand(X)), full_matrices=False).Vh[-1]
        self.weights_ = np.split(w, X.shape[1])
        return self

    def transform(self, X):
        return np.column_stack([B @ w for B, w in zip(self._expand(X), self.weights_, strict=True)])

    def _expand(self, X):
        return [basis.transform(X[:, [m]]) for m, basis in enumerate(self.bases_)]


# %% [markdown]
# ## Tables 1 and 2
#
# On each of ten seeds, the polynomials beat the paper's [three baselines](noise_free.ipynb#the-rivals): the minimum-volume enclosing simplex (MVES), a plain autoencoder (AE) and nonlinear matrix factor recovery (NMFR). They lose to this library's default CNAE.
# The score is the subspace distance, dist: 0 if the curves are undone exactly, 1 at worst. There are $N$ noise-free samples, three sources and three channels.

# %%
trials = compare({"polynomials": Polynomials()}, table=1, n=5000, verbose=False)
Markdown(markdown_table(trials))

# %% tags=["remove-cell"]
by_seed = trials.pivot(index="seed", columns="method", values="dist")
rivals = by_seed[["MVES", "AE", "NMFR"]].min(axis=1)
assert by_seed["polynomials"].between(by_seed["CNAE (ours)"], rivals).all(), (
    "With the chapter's own settings, polynomials rank between CNAE (ours) and the baselines."
)

# %% [markdown]
# Cells give mean ± standard deviation. Reruns use the same seeds. "CNAE (paper, rerun)" has the settings in the paper's text, Unmixer is this library's maximum-likelihood estimator, and "printed" values are copied from the paper.
#
# `compare` then applies MVES to each method's output, to estimate the sources. {numref}`fig-your-method` shows their mean squared error (MSE), the score of Table 2.

# %% mystnb={"figure": {"caption": "MSE of the estimated sources. Dots are trials, bars are means, and lower is better.", "name": "fig-your-method"}, "image": {"alt": "A row of dots for each method, on a logarithmic axis. The polynomials lie between the default CNAE on the left and MVES, AE and NMFR on the right."}}
plot_trials(trials, "mse")
plt.show()

# %% [markdown]
# ## A problem of your own
#
# A generator takes its settings and a `random_state`, and returns the data and the true sources. This one simulates a detector that saturates more as `gain` rises.
# At every gain, the polynomials beat the uncorrected data. The table is plain LaTeX.


# %%
def saturating(gain, random_state):
    A = np.array([[1.0, -0.6, 0.2], [0.3, 1.0, -0.8], [-0.5, 0.4, 1.0]])
    S = np.random.default_rng(random_state).dirichlet([1, 1, 1], 1000)
    return np.tanh(gain * S @ A.T), S


methods = {"raw data": FunctionTransformer(), "polynomials": Polynomials()}
own = compare(methods, generator=saturating, gain=[1, 2, 4], seeds=5, verbose=False)
means = own.pivot_table("dist", "gain", "method")
assert (means["polynomials"] < means["raw data"]).all(), (
    "With the chapter's own settings, polynomials help at every gain."
)
print(latex_table(own, bold=True))

# %% [markdown]
# ## A PyTorch module of your own
#
# {func}`~cnae_lib.solve_alm` uses the augmented Lagrangian method to train any module that returns a loss and a constraint violation per sample. This one is CNAE with SiLU (smooth ReLU) activations and a skip connection.
# It normalises $f$ on fixed samples, so that outputs do not depend on the batch.


# %%
class Curves(nn.Module):
    def __init__(self, channels, width=16):
        super().__init__()
        self.w, self.b = (nn.Parameter(2 * torch.randn(channels, width)) for _ in range(2))
        self.v = nn.Parameter(torch.zeros(channels, width))

    def forward(self, x):
        return x + (self.v * nn.functional.silu(x[..., None] * self.w + self.b)).sum(dim=2)


class Autoencoder(nn.Module):
    def __init__(self, reference):
        super().__init__()
        self.f, self.q = Curves(reference.shape[1]), Curves(reference.shape[1])
        self.register_buffer("reference", reference)

    def encode(self, x):
        known = self.f(self.reference)
        return (self.f(x) - known.mean(dim=0)) / known.var(dim=0).sum().sqrt() + 1 / x.shape[1]

    def forward(self, x):
        code = self.encode(x)
        return (self.q(code) - x).square().sum(dim=1), code.sum(dim=1) - 1


# %% [markdown]
# For speed, we train on 500 samples.
# `solve_alm` can return with the constraint unmet, so we warn. In the table, bold is best, and "authors_demo" has the settings of the authors' demonstration code.


# %%
class SiLUNetworks(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.scaler_ = StandardScaler().fit(X)
        x = torch.tensor(self.scaler_.transform(X[:500]))
        self.module_, recipe = Autoencoder(x[:100]).double(), Recipe(epochs=100, tol=1e-4)
        last = solve_alm(self.module_, x, recipe)
        if last.violation >= recipe.tol:
            warnings.warn(f"Not feasible: {last.violation:.0e}", ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X):
        return self.module_.encode(torch.tensor(self.scaler_.transform(X))).detach().numpy()


# %% tags=["nbval-ignore-output"]
mine = compare({"SiLU": SiLUNetworks()}, table=1, n=5000, seeds=3, verbose=False)
runs = mine.query("method == 'SiLU'")
assert runs["dist"].max() < 0.2, "With the chapter's own settings, these networks work too."
print(f"{(runs['warnings'] == '').sum()} of {len(runs)} trials met the tolerance.")
rows = ["SiLU", "CNAE (paper)", "CNAE (authors_demo)", "CNAE (printed)"]
Markdown(markdown_table(mine, ["dist", "mse"], methods=rows, bold=True))

# %% tags=["remove-cell"]
X = saturating(1, 0)[0]
torch.manual_seed(0)
with warnings.catch_warnings(action="ignore"):
    fitted = SiLUNetworks().fit(X)
assert np.allclose(fitted.transform(X[:1]), fitted.transform(X)[:1]), "One sample encodes alone."

# %% [markdown]
# ## While you work on it
#
# | You want to | Do this |
# |---|---|
# | try an edit | Rerun the class's cell, or reload its module. Nothing is cached. |
# | see why a trial failed | Read its `traceback` and `warnings` columns. |
# | use random numbers | Give the class a parameter `random_state=None`. Each trial sets it. |
# | score a method that returns the sources | List its name in `abundances=[...]`, which skips MVES. |
# | use every core, or [a cluster](../book/running.md#on-a-cluster) | Pass `jobs=-1`, or `scheduler=ADDRESS`. |
#
# ## What this shows, and what it does not
#
# - The model cannot identify a constant added to an output, so `compare` centres every output before computing dist. The paper does not, and its values are marked "uncentred". The two can differ greatly for a poor method, so compare yours with the reruns.
# - Table 1 tests one mixing matrix, without noise. Nothing keeps our polynomials invertible.
# - Tuning on the table's seeds, 0 to 9, biases your row. Tune on others, such as `seeds=[100, 101, 102]`.
#
# ## Try this
#
# **1.** Score the polynomials on Table 3's data, at a signal-to-noise ratio of 40 dB. Do they still beat MVES on every seed?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# No. Each seed draws a Gaussian mixing matrix, and many give nearly linear data. There is then little to gain, while a polynomial of degree 9 can amplify the noise.
# :::

# %% tags=["solution"]
noisy = compare({"polynomials": Polynomials()}, table=3, snr_db=40, seeds=5, verbose=False)
paired = noisy.pivot(index="seed", columns="method", values="dist")
wins = (paired["polynomials"] < paired["MVES"]).sum()
assert 0 < wins < 5, "With the chapter's own settings, polynomials beat MVES on some seeds only."
print(f"The polynomials win on {wins} of 5 seeds.")
