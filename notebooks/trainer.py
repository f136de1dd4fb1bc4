# %% [markdown]
# # How the trainer works
#
# How do we train a network that must meet an equality constraint at each of thousands of samples?
# {cite:t}`lyu2021` use the augmented Lagrangian method. We keep it, but fix the scale of the network's output and initialise its weights by least squares, which is both faster and more accurate.
#
# The network is the *constrained neural autoencoder*, {class}`~cnae_lib.CNAE`. Each of $N$ samples $x$ is a mixture of $K$ sources that sum to one, seen in $M$ channels through unknown curves.
# An encoder $f_m$ should undo the curve of channel $m$, so that the outputs sum to one, and a decoder $q_m$ must rebuild the channel.

# %% tags=["hide-input"]
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

from cnae_book.collected import AUTHORS, PAPER, speedups
from cnae_book.figures import recovery
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import mean_sd, number, quote
from cnae_book.stored import load, load_arrays, printed
from cnae_lib import CNAE, solve_alm
from cnae_lib.datasets import make_demo
from cnae_lib.linearize import IdentifiabilityWarning, Recipe
from cnae_lib.metrics import subspace_distance

use_style()
accuracy, ablation, scaling = load("accuracy"), load("ablation"), load("scaling")

# %% [markdown]
# ## One multiplier for each sample
#
# The *violation* at sample $\ell$ is the outputs' sum minus one, $c_\ell = \mathbf 1^\top f(x_\ell) - 1$.
# A penalty on $c_\ell^2$ alone reaches $c_\ell = 0$ only as its weight $\rho$ goes to infinity.
# The *augmented Lagrangian* adds a linear term, with a Lagrange multiplier $\lambda_\ell$ for each sample. For network weights $\theta$, it is
#
# $$
# L(\theta, \lambda) = \frac1N \sum_\ell \Big( \big\| q(f(x_\ell)) - x_\ell \big\|^2 + \lambda_\ell\, c_\ell + \frac\rho2\, c_\ell^2 \Big) .
# $$ (eq-lagrangian)
#
# This function returns $N L$:
#
# ```{literalinclude} ../cnae_lib/linearize/cnae/alm.py
# :pyobject: augmented_lagrangian
# ```
#
# Training alternates two steps (the paper's Eq. 17). First minimise $L$ approximately over $\theta$. Then make a *multiplier update*, which also raises $\rho$ by a factor $\kappa \ge 1$:
#
# $$
# \lambda_\ell \leftarrow \lambda_\ell + \rho\, c_\ell, \qquad \rho \leftarrow \kappa \rho .
# $$ (eq-multipliers)
#
# ```{literalinclude} ../cnae_lib/linearize/cnae/alm.py
# :start-at: solver.minimise(multipliers
# :end-at: multipliers = multipliers + rho
# :dedent: 8
# ```
#
# ## Measure the violation without its scale
#
# The paper stops when the mean of $c_\ell^2$ is below $10^{-5}$.
# But shrinking every $f_m$ towards a constant lowers $c_\ell$ without undoing any curve, and the decoder can compensate.
# So we also track a ratio, ideally 0, that shrinking cannot change:
#
# $$
# \text{residual} = \frac{\operatorname{Var}\big(\sum_m f_m\big)}{\sum_m \operatorname{Var}(f_m)} .
# $$ (eq-residual)
#
# We compare three sets of settings. An *update* always means a multiplier update.
#
# - **CNAE (paper)** follows the paper's text: one hidden layer of 64 ReLU units, trained until the stopping rule is met. We allow it 1,000 updates.
# - **CNAE (authors_demo)** follows the authors' demonstration code: three layers of 128 units, multipliers initialised as standard normal, and 20 updates, keeping the iterate with the least violation.
# - **CNAE (ours)** is this library's default.
#
# The library stores the first two as the *presets* `"paper"` and `"authors_demo"`. Both use bias terms, Adam with learning rate $10^{-3}$, batches of 1,000, $\rho = 100$, and 100 epochs per update.
#
# CNAE (ours) starts with a lower residual than the presets ever reach ({numref}`fig-convergence`). The data are the *demo instance*, the problem with $M = K = 3$ in the authors' code.


# %% mystnb={"figure": {"caption": "Convergence in one trial with N = 5,000. Lower is better. CNAE (ours) is the short line at the bottom left, and “cold” omits its least-squares initialisation.", "name": "fig-convergence"}, "image": {"alt": "Two logarithmic plots of falling curves. CNAE (ours) starts lower than the others end."}} tags=["hide-input"]
def history(experiment, trial):
    arrays = load_arrays(experiment, trial)
    return pd.DataFrame({name: arrays[f"history_{name}"] for name in ("violation", "residual")})


first = ablation.query("instance == 'demo' and seed == 0").set_index("method")["trial"]
theirs = load("presets").query("keep_history").set_index("method")["trial"]
histories = {
    PAPER: history("presets", theirs[PAPER]),
    AUTHORS: history("presets", theirs[AUTHORS]),
    "CNAE (ours, cold)": history("ablation", first["+ L-BFGS, growing rho"]),
    "CNAE (ours)": history("ablation", first["CNAE (ours)"]),
}
*others, ours = (run["residual"] for run in histories.values())
assert ours[0] < min(run.min() for run in others), "CNAE (ours) starts below the others."
recovery.convergence(histories)
plt.show()

# %% [markdown]
# ## From the presets to our default
#
# CNAE (ours) solves the paper's problem {eq}`eq-cnae`, with five changes.
#
# 1. **Standardised inputs** make results independent of the data's units.
# 2. **Fixed scale.** The variances of the $f_m$ sum to one, and the stopping rule tightens to $10^{-8}$. No solution is lost, since any feasible $f$ can be rescaled.
# 3. **Spread units.** Each encoder is a linear term plus 32 tanh units (its *width*), with centres spread over the channel's range.
# 4. **L-BFGS**, a quasi-Newton method on all samples, replaces Adam, and $\rho$ doubles at each update.
# 5. **Least-squares initialisation.** With the hidden units fixed, $f$ is linear in the output weights $w$. The residual is then $w^\top C w / w^\top B w$, where $C$ is the covariance of all the units' outputs, and $B$ is its block diagonal, one block per channel. The global minimiser solves the eigenproblem $C w = \mu B w$ with the least $\mu$. The decoder follows by least squares.
#
# In our trials, the first two changes bring CNAE (paper) close to the published accuracy, and the fifth goes well beyond it.
# The table adds the changes one at a time. Lower is better. The subspace distance, dist, is 0 if the curves are undone exactly, 1 at worst.
# MSE is the mean squared error of the sources, after linear unmixing by the minimum-volume enclosing simplex (MVES).
# Entries are the mean ± standard deviation of three trials on the demo instance, with $N = 5{,}000$ and at most 20 updates.

# %% tags=["hide-input"]
demo = ablation.query("instance == 'demo'")
steps = demo.groupby("method", sort=False)[["dist", "mse", "residual", "fit_seconds"]]
assert steps.mean()["dist"]["+ fixed scale"] < 0.015, "The first two changes reach Table 1."
assert steps.mean()["dist"].idxmin() == "CNAE (ours)", "All five changes give the least dist."
labels = {"mse": "MSE", "fit_seconds": "CPU seconds"}
changes = {
    "paper, 20 updates": "CNAE (paper), 20 updates",
    "CNAE (ours)": "+ least-squares initialisation: CNAE (ours)",
}
steps.agg(mean_sd).rename(index=changes, columns=labels).rename_axis(None)

# %% tags=["remove-cell"]
random = ablation.query("instance == 'random'").groupby("method")["dist"]
quote(
    {
        "cold_failures": str((random.get_group("+ L-BFGS, growing rho") > 0.1).sum()),
        "cold_worst": random.max()["+ L-BFGS, growing rho"],
        "solved_worst": random.max()["CNAE (ours)"],
    }
)

# %% [markdown]
# Compare the times only roughly: the first three rows used the [piecewise-linear engine](pieces.ipynb), our compiled trainer for ReLU networks, and the others PyTorch.
#
# The initialisation also avoids bad local minima.
# Without it, dist ends above 0.1 on {glue:text}`cold_failures` of 10 random problems, and reaches {glue:text}`cold_worst`. With it, dist is at most {glue:text}`solved_worst`.
#
# **After this initialisation, the multiplier updates add almost nothing:**

# %%
data = make_demo(1000, random_state=0)
cnae = CNAE(3, device="cpu", random_state=0).fit(data.X)
assert cnae.history_["residual"][0] < 1e-6, "The initialisation nearly meets the constraint."
assert cnae.residual_ > cnae.history_["residual"][0] / 3, "The updates gain little more."

# %% [markdown]
# ## When to stop, and what to keep
#
# With noise, no curves of a fixed scale meet the constraint exactly, and an encoder can lower the residual by flattening the ranges where the data fit badly.
#
# So CNAE (ours) measures progress by the *misfit*: the encoded samples' mean squared distance from the best plane of $K - 1$ dimensions. Each channel's error is divided by the slope $f_m'$, so flattening cannot hide it.
# The initialisation tries ridge penalties on $w$, from strong to weak, and keeps the monotone curves with the least misfit.
# Where many samples share an extreme value, as at [a monitor's zero](instruments.ipynb), a slight dip there could rule out every good curve. Such curves compete with the dip removed.
# Training stops after two successive updates that fail to lower the misfit by 5%, and returns the best monotone iterate.
# The residual that remains is the *noise floor*:

# %%
noisy = CNAE(3, device="cpu", random_state=0).fit(make_demo(2000, snr_db=30, random_state=0).X)
print(f"stopped at the {noisy.stop_reason_}, with residual {noisy.residual_:.0e}")
assert noisy.checks_["invertible"].all(), "The curves stay invertible."

# %% [markdown]
# A fit warns if it ran out of updates while still improving, or if the data do not determine the curves. `checks_` has the evidence for each channel.
#
# ## When a fit does harm
#
# A fit can be worse than the *raw data*, the data with no curve undone.
# If the channels mix the sources similarly, a bend in one nearly cancels a bend in another, so a little noise can select the wrong curves. In this example `CNAE` warns:

# %%
rng = np.random.default_rng(0)
S = rng.dirichlet(np.ones(3), 1000)
alike = np.array([[0.60, 0.80, 0.35], [0.25, 0.60, 0.30], [0.45, 0.72, 0.40]])
X = rng.normal(np.tanh(1.2 * S @ alike), 0.002)
with warnings.catch_warnings(record=True, action="always") as caught:
    F = CNAE(3, device="cpu", random_state=0).fit_transform(X)

assert subspace_distance(S, F) > subspace_distance(S, X), "This fit is worse than none."
assert caught[-1].category is IdentifiabilityWarning, "It warns."
print(str(caught[-1].message).split(". ")[0])

# %% [markdown]
# On random problems that played no part in designing the warnings, **most harmful fits warn, but not all**. A fit with no warning may still be poor.
#
# :::{admonition} How the warnings work, and how we tested them
# :class: dropdown
#
# The check needs no true sources. Perturb the learned curves by polynomials with coefficients $t$.
# To second order, this adds a quadratic form $t^\top H t$ to the mean squared distance from the plane, and moves the estimated sources by a dist of $\sqrt{t^\top W t}$.
# A change that adds little to the noise floor cannot be ruled out, so the generalised eigenvalues of the matrices $(W, H)$ measure the fit's uncertainty.
# `CNAE` and {class}`~cnae_lib.SplineLinearizer`, which fits splines in place of networks, warn if that uncertainty is large enough for noise to explain what the curves changed, or if the output is further from a plane than the data.
# `CNAE` also warns of outlying samples. `SplineLinearizer` omits them, and lists them in `outliers_`.
#
# Both leave out the rows with a saturated value, if they bias the fit and at least 50 others remain, and name the channels. They also name channels whose rounding or saturation may add more than 0.05 to dist. Settings that lie on a grid, or at 0 and 100, cause no warning if the other channels confirm them.
# A channel that is a monotone function of another does not count towards the $K$ that are needed.
#
# We tested three faults.
#
# - **Noise** of 0.03% to 10% of the data's spread, with 3 to 5 sources, up to 10 extra channels, 500 to 4,000 samples and five kinds of curve. A fit is *wrong* if its dist exceeds the raw data's by 0.02 or more.
# - **One outlier**, moved by 0.3 to 20 standard deviations, with noise up to 1%. A fit is *wrong* if that raises its dist on the other samples by 0.02 or more.
# - **A wrong group size**, given to [PNL-ISA](isa_theory.ipynb), which separates independent groups of sources. It warns if its groups are dependent. A fit is *wrong* if some true group has another size.
#
# Other fits are *poor* if their error (dist, or for groups the Amari index, also from 0 to 1) is above 0.1, and otherwise *sound*.
# In the table below, a miss is a wrong fit with no warning, and a false alarm is a sound fit with one.
#
# `CNAE` can miss a fit that almost flattens a channel, or whose error exceeds the second-order estimate.
# It has the most false alarms, since it flags even harmless outliers and, with very little noise, sometimes ordinary samples.
# PNL-ISA misses only when asked for groups larger than the true ones.
# :::

# %% tags=["hide-cell"]
curves, groups = load("warned"), load("isa_warned")
curves["wrong"] = curves["dist"] >= curves["dist_reference"] + 0.02
groups["wrong"] = groups["amari_percent"].isna()
fits = pd.concat(
    [
        curves.assign(error=curves["dist"]),
        groups.assign(error=groups["amari_percent"] / 100, fault="groups"),
    ]
)


def share(marked):
    return f"{marked.sum()} of {len(marked)}" + (f" ({marked.mean():.0%})" if len(marked) else "")


rates = {
    key: {
        "Misses": share(~rows.query("wrong")["warned"]),
        "False alarms": share(rows.query("not wrong and error <= 0.1")["warned"]),
        "Poor, and warned": share(rows.query("not wrong and error > 0.1")["warned"]),
    }
    for key, rows in fits.groupby(["fault", "method"], sort=False)
}
sound = fits.query("not wrong and error <= 0.1")
alarms = sound.groupby(["fault", "method"])["warned"].mean()
assert 0.75 < fits.query("wrong")["warned"].mean() < 0.95, "Most wrong fits warn, but not all."
assert set(alarms[alarms > 0.1].index.unique("method")) == {"CNAE (ours)"}, "CNAE warns most."
assert set(groups.query("wrong and not warned")["d"]) <= {3, 4}, "Misses ask for large groups."
pd.DataFrame(rates).T

# %% [markdown]
# ## Accuracy, speed and memory
#
# On the demo instance, CNAE (ours) has a lower dist and MSE than the paper prints in its Tables 1 and 2.
# We use that instance because [we infer](noise_free.ipynb#with-the-matrix-redrawn) that the paper's mixing matrix, described as standard Gaussian, resembled the demo instance's far larger one.
# Our settings were tuned on other seeds.

# %% tags=["hide-input"]
by_size = accuracy.query("instance == 'demo'").groupby("n")
paper = pd.concat([printed("Lyu-Fu 1"), printed("Lyu-Fu 2")]).query("method == 'CNAE'")
paper = paper.astype({"setting": int}).pivot(index="setting", columns="metric", values="value")
assert (by_size["dist"].mean() <= 0.005).all(), "Mean dist is at most 0.005 at every size."
assert (by_size["mse"].mean() <= paper["mse"]).all(), "MSE is at most the printed one."
pd.DataFrame(
    {
        "dist": by_size["dist"].agg(mean_sd),
        "dist, printed": paper["dist"].map("{:g}".format),
        "MSE": by_size["mse"].agg(mean_sd),
        "MSE, printed": paper["mse"].map(number),
    }
).rename_axis(index=None, columns="N (10 trials each)")

# %% tags=["remove-cell"]
redrawn = accuracy.query("instance == 'random'")["dist"]
exponent = np.polyfit(np.log(scaling["n"]), np.log(scaling["fit_seconds"]), 1)[0]
assert redrawn.median() <= 0.01, "A typical random instance is solved."
quote(
    {
        "random_median": redrawn.median(),
        "random_worst": redrawn.max(),
        "speedup": speedups()["fit_seconds"].median(),
        "peak_gb": scaling["peak_gb"].max(),
        "exponent": f"{exponent:.2f}",
        "machine": load("speed")["machine"].iloc[0],
    }
)

# %% [markdown]
# - dist hardly falls with $N$, because 32 units only approximate the curves.
# - Over 20 problems with a Gaussian matrix and uniform sources, the median dist is {glue:text}`random_median` and the worst is {glue:text}`random_worst`.
# - At $N = 5{,}000$, CNAE (ours) is **about {glue:text}`speedup` times faster** than CNAE (authors_demo) on the piecewise-linear engine (median of five seeds, each timed in one process).
# - From 12,500 to 200,000 samples, time grows as $N$ to the power {glue:text}`exponent`. Memory peaks at {glue:text}`peak_gb` GB, because samples are processed in blocks.
#
# Machine: {glue:text}`machine`. Regenerate with `make reproduce ONLY="accuracy speed scaling ablation warned isa_warned devices"`.
#
# ## Many channels, and other devices
#
# The cost per sample of CNAE (ours) does not depend on the width. Each network has one input, so we evaluate it on a grid of four points per hidden unit, and interpolate to the samples with precomputed cubic weights.
# Iterates are still judged on the exact networks, and the presets use no grid.
#
# The table times whole fits in PyTorch, with one CPU thread. Rows with $M = 200$ are a random problem with $K = 5$.
# The *lower bound*, in seconds, assumes that each tensor operation takes only the longest of its arithmetic, memory traffic and call overhead, at the device's best rates.

# %% tags=["hide-input"]
timed = load("devices")
columns = {"Updates": timed["updates"].map("{:.0f}".format)}
labels = {"seconds": "seconds", "least_seconds": "lower bound", "dist": "dist"}
for device in ("cpu", "cuda", "auto"):
    for key, label in labels.items():
        if f"{device}_{key}" in timed:
            columns[f"{device}: {label}"] = timed[f"{device}_{key}"].map(number)
assert (timed["cpu_seconds"] > timed["cpu_least_seconds"]).all(), "No fit beats its lower bound."
names = [f"{row.method}, M = {row.M}, N = {row.n:,}" for row in timed.itertuples()]
pd.DataFrame(columns).set_axis(names)

# %% [markdown]
# ```{note}
# **The GPU path is unmeasured.** `device="cuda"` selects a GPU, and tests check that every tensor follows the device, but no result in this book ran on one.
# The rules by which `device="auto"` chooses between a CPU and a GPU are therefore estimates. On CUDA, a seed does not repeat a fit exactly.
# ```
#
# ## Your own problem
#
# {func}`~cnae_lib.solve_alm` runs the method {eq}`eq-multipliers` on any PyTorch module that returns a loss and violations for each sample, such as [the paper's network with a part replaced](your_method.ipynb#a-penalty).
#
# The constraints need not come from data. Hang a chain of 40 links between $(-1, 0)$ and $(1, 0)$, and let each link be a sample: its loss is its height, and its violation is the error in its length.
# A chain of length $2 \sinh 1$ should settle on the catenary $y = \cosh x - \cosh 1$.


# %% mystnb={"figure": {"caption": "The joints of a chain, found by the augmented Lagrangian method, lie on the catenary.", "name": "fig-chain"}, "image": {"alt": "Dots along a U-shaped curve that hangs between two points at the same height."}}
class Chain(nn.Module):
    def __init__(self, links, length):
        super().__init__()
        x = torch.linspace(-1, 1, links + 1, dtype=torch.float64)
        start = torch.stack([x, (x.abs() - 1) / 2], dim=1)  # A shallow V.
        self.ends, self.free, self.link = start[[0, -1]], nn.Parameter(start[1:-1]), length / links

    def joints(self):
        return torch.cat([self.ends[:1], self.free, self.ends[1:]])

    def forward(self, links):
        left, right = self.joints()[links], self.joints()[links + 1]
        return (left[:, 1] + right[:, 1]) / 2, (right - left).norm(dim=1) / self.link - 1


chain = Chain(40, 2 * np.sinh(1))
last = solve_alm(chain, torch.arange(40), Recipe(rho=10, epochs=100, tol=1e-12))

across, height = chain.joints().detach().numpy().T
catenary = np.cosh(across) - np.cosh(1)
assert np.abs(height - catenary).max() < 1e-3, "The joints lie on the catenary."
_, ax = plt.subplots(figsize=(5, 2.2))
ax.plot(across, catenary, color="0.6", label="catenary")
ax.plot(across, height, ".", label="joints")
ax.set(xlabel="$x$", ylabel="$y$", aspect="equal")
ax.legend()
plt.show()

# %% [markdown]
# ## Monitor, save and resume a fit
#
# To monitor a fit, pass a callback, which gets a copy of the model at the start and after each update.
# `save` writes one `.npz` file without pickles, which `load` opens on any device. With `warm_start=True`, another `fit` continues from the present curves.
# Here a `Recipe`, a full set of settings, omits the least-squares initialisation so that there is progress to watch.

# %%
dists = []


def watch(now, update):
    dists.append(subspace_distance(data.S, now.transform(data.X)))


recipe = Recipe(start="spread", width=16, max_updates=20, patience=3)
brief = CNAE(3, preset=recipe, device="cpu", random_state=0)
brief.fit(data.X, callback=lambda now, update: watch(now, update) or update == 3)  # True stops it.
with TemporaryDirectory() as folder:
    brief.save(Path(folder, "cnae.npz"))
    resumed = CNAE.load(Path(folder, "cnae.npz"), device="cpu")
with warnings.catch_warnings(action="ignore"):  # It is still improving when it stops.
    resumed.set_params(warm_start=True, max_updates=5).fit(data.X, callback=watch)

assert np.isclose(dists[4], dists[3]), "The second fit starts where the first one stopped."
assert resumed.residual_ < brief.residual_, "It goes on to a lower residual."

# %% [markdown]
# ## Try this
#
# **1.** Fit with `width=8` and `width=64`. How does dist change?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# It falls about a hundredfold, or more. Without noise, only approximation error remains.
# :::

# %% tags=["solution", "nbval-ignore-output"]
narrow, wide = (
    subspace_distance(data.S, CNAE(3, width=R, device="cpu", random_state=0).fit_transform(data.X))
    for R in (8, 64)
)
assert wide < narrow / 3, "Wider networks approximate the curves better."
print(f"dist is {narrow:.0e} at width 8, and {wide:.0e} at width 64.")

# %% [markdown]
# **2.** What do the chain's multipliers, `last.multipliers`, mean physically?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# A multiplier is the force that enforces its constraint: here, a link's tension.
# With unit weight per length, the tension in this catenary is $\cosh x$.
# :::

# %% tags=["solution", "nbval-ignore-output"]
middles = (across[:-1] + across[1:]) / 2
assert np.allclose(last.multipliers, np.cosh(middles), rtol=0.01), "They are the tensions."
print(f"They run from {last.multipliers.min():.2f} at the bottom to {last.multipliers.max():.2f}.")
