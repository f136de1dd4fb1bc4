# %% [markdown]
# # How the trainer works
#
# How do we train a network under thousands of equality constraints, and how long should it take?
# The paper uses the augmented Lagrangian method; if we also fix the scale of $f$ and solve for its first weights, the same problem takes less time and ends more accurately.
#
# This chapter is for a reader who has seen Lagrange multipliers, and for anyone about to change a setting of {class}`~cnae_lib.CNAE` or to [train a network of their own](#your-own-problem).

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
# Write $c_\ell = \mathbf 1^\top f(x_\ell) - 1$ for the violation at sample $\ell$.
# A penalty on $c_\ell^2$ alone reaches $c_\ell = 0$ only as its weight $\rho$ goes to infinity.
# The *augmented Lagrangian* adds a linear term, whose multiplier $\lambda_\ell$ learns how hard each sample must be pushed:
#
# $$
# L(\theta, \lambda) = \frac1N \sum_\ell \Big( \big\| q(f(x_\ell)) - x_\ell \big\|^2 + \lambda_\ell\, c_\ell + \frac\rho2\, c_\ell^2 \Big) .
# $$ (eq-lagrangian)
#
# ```{literalinclude} ../cnae_lib/linearize/cnae/alm.py
# :pyobject: augmented_lagrangian
# ```
#
# That is $N$ times {eq}`eq-lagrangian`, and its caller divides by the number of samples.
#
# Training alternates two steps, Eq. (17) of the paper. First lower $L$ in the weights $\theta$, roughly. Then update the multipliers, and stiffen the penalty by a factor $\kappa \ge 1$:
#
# $$
# \lambda_\ell \leftarrow \lambda_\ell + \rho\, c_\ell, \qquad \rho \leftarrow \kappa \rho .
# $$ (eq-multipliers)
#
# ```{literalinclude} ../cnae_lib/linearize/cnae/alm.py
# :start-at: minimise(multipliers, rho)
# :end-at: multipliers = multipliers + rho
# :dedent: 8
# ```
#
# Here is the method on its own, from curves that start near the identity. We call that a *cold* start.

# %%
data = make_demo(1000, random_state=0)
recipe = Recipe(start="spread", width=16, max_updates=20, patience=3)
cold = CNAE(3, preset=recipe, device="cpu", random_state=0).fit(data.X)

assert cold.residual_ < cold.history_["residual"][0] / 1000, "The residual falls a thousandfold."
assert subspace_distance(data.S, cold.transform(data.X)) < 0.1, "A cold start finds the curves."

# %% [markdown]
# ## Measure the violation without its scale
#
# The paper stops when the mean of $c_\ell^2$ is below $10^{-5}$.
# But pulling every $f_m$ towards a constant shrinks $c_\ell$ while straightening nothing, and the decoder can undo the shrinking.
# So we also track a ratio that shrinking cannot change:
#
# $$
# \text{residual} = \frac{\operatorname{Var}\big(\sum_m f_m\big)}{\sum_m \operatorname{Var}(f_m)} .
# $$ (eq-residual)
#
# {numref}`fig-convergence` follows both on the demo instance, for two presets and for our default.
#
# - `paper` follows the text: one hidden layer of 64 ReLU units, trained until the stopping rule is met. The text gives no limit, and ours is 1,000 multiplier updates.
# - `authors_demo` follows the authors' code: three layers of 128, standard normal first multipliers, 20 updates, and the iterate with the least violation.
#
# Both use Adam at $10^{-3}$, batches of 1,000, $\rho = 100$, and 100 epochs to an update. Both have biases, as the authors' code does.
# On a CPU they are [trained by their pieces](pieces.ipynb).


# %% mystnb={"figure": {"caption": "Convergence on the demo instance, at N = 5,000 and the first seed. The cold run is our default without the solved start, which the next section describes. The default itself is the short line at the bottom left.", "name": "fig-convergence"}, "image": {"alt": "Two logarithmic plots of falling curves. The default starts lower than the others end."}} tags=["hide-input"]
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
assert ours[0] < min(run.min() for run in others), "We start below where the others end."
recovery.convergence(histories)
plt.show()

# %% [markdown]
# ## From the presets to our default
#
# Our default solves the same problem {eq}`eq-cnae`, with five changes.
#
# 1. **Standardised inputs.** Results no longer depend on the data's units. The two presets take raw values, as the authors do, so theirs still depend on units.
# 2. **Fixed scale.** The variances of the $f_m$ sum to one. No solution is lost, since any feasible $f$ can be rescaled. This step also tightens the stopping rule from $10^{-5}$ to $10^{-8}$.
# 3. **Spread units.** Each of 32 tanh units bends in its own part of the channel's range, beside a linear term.
# 4. **L-BFGS** on all samples, with $\rho$ doubling at each update.
# 5. **A solved start.** With the hidden units held still, $f$ is linear in the output weights. The ratio {eq}`eq-residual` is then a quotient of two quadratic forms, and its global minimum is an eigenvector. The decoder follows by least squares.
#
# The table adds them to the `paper` preset one at a time, so the last row has all five and the row above it is the cold run. Every row has at most 20 multiplier updates.
# Entries are the mean and standard deviation over three seeds of the demo instance, at $N = 5{,}000$. The first three rows are trained by pieces, and the others by torch on another processor, so compare the times only roughly.

# %% tags=["hide-input"]
demo = ablation.query("instance == 'demo'")
steps = demo.groupby("method", sort=False)[["dist", "mse", "residual", "fit_seconds"]]
assert steps.mean()["dist"]["+ fixed scale"] < 0.015, "The first two changes reach Table 1."
assert steps.mean()["dist"].idxmin() == "CNAE (ours)", "All five changes give the least dist."
labels = {"mse": "MSE", "fit_seconds": "CPU seconds"}
steps.agg(mean_sd).rename(columns=labels).rename_axis(None)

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
# On these seeds, standardising and fixing the scale bring one hidden layer close to the dist that the paper prints ([see below](#accuracy-speed-and-memory)).
#
# The solved start also avoids wrong minima.
# On ten random instances the cold run ends above dist 0.1 in {glue:text}`cold_failures` of them, and its worst is {glue:text}`cold_worst`.
# With the solved start the worst is {glue:text}`solved_worst`.
#
# **After that start, the multiplier updates add almost nothing.**
# The default's curve in {numref}`fig-convergence` is nearly flat.

# %%
cnae = CNAE(3, device="cpu", random_state=0).fit(data.X)
assert cnae.history_["residual"][0] < 1e-6, "The solved start nearly meets the constraint."
assert cnae.residual_ > cnae.history_["residual"][0] / 3, "The updates gain little more."

# %% [markdown]
# ## When to stop, and what to keep
#
# With noise, no curves of a fixed scale can meet the constraint exactly.
# Worse, an encoder can lower {eq}`eq-residual` by flattening the ranges where the data fit badly.
#
# So progress is judged by the *misfit*: each sample's distance from the best plane of $K - 1$ dimensions, divided by $f_m'$ to bring it back to the data's own units.
# The solved start tries curves from nearly straight to nearly unpenalised, and keeps the monotone ones with the least misfit.
# Training stops after two updates in a row that fail to lower it by 5%, and returns the best monotone iterate.
#
# What remains is a noise floor. The fit reports it:

# %%
noisy = CNAE(3, device="cpu", random_state=0).fit(make_demo(2000, snr_db=30, random_state=0).X)
print(f"stopped at the {noisy.stop_reason_}, with residual {noisy.residual_:.0e}")
assert noisy.checks_["invertible"].all(), "Noise folds none of the curves."

# %% [markdown]
# A fit warns if it ran out of updates while still improving, or if the data cannot pin the curves down.
# `checks_` has the evidence for each channel.
#
# ## When a fit does harm
#
# If the channels are alike, a bend in one nearly cancels a bend in another, and a little noise decides between them.
# Here three such channels are mildly saturated. The output is further from the sources than the data were, and the fit says so.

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
# The check needs no true sources. Give each learned curve further polynomial bends, with coefficients $t$.
# To second order they add $t^\top H t$ to the variance off the plane, and they move the estimated sources by dist $\sqrt{t^\top W t}$.
# A bend whose cost is a small share of the noise floor cannot be ruled out, so the generalised eigenvalues of $(W, H)$ say how far the noise leaves the fit free to move.
# `CNAE` and {class}`~cnae_lib.SplineLinearizer` warn if that freedom is large and could account for the change from the data to the output, or if the output lies less close to a plane than the data do.
#
# One outlier can bend the curves too. `CNAE` names the rows that lie far off the others' surface, and `SplineLinearizer` leaves them out and lists them in `outliers_`.
#
# The table counts warnings on random problems that played no part in choosing these rules.
#
# - **Noise.** Problems have 3 to 5 sources, up to 10 spare channels, 500 to 4,000 samples, five kinds of curve, and noise of 0.03% to 10% of the data's spread. A fit is *wrong* if its dist is 0.02 or more above that of the raw data.
# - **One outlier.** One value is moved by 0.3 to 20 standard deviations, with noise up to 1%. A fit is *wrong* if that raises its dist on the other samples by 0.02 or more.
# - **Groups.** {class}`~cnae_lib.PostNonlinearISA` warns if the groups that it finds are not independent. A fit is *wrong* if the true groups do not all have the size asked for.
#
# Of the other fits, those with dist or Amari index above 0.1 are *poor*, and the rest are *sound*.
# A miss is a wrong fit with no warning, and a false alarm is a sound fit with one.

# %% tags=["hide-input"]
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
# **Silence is evidence, and no proof.** A fit that improves on the data may still be poor, and some that do harm get through.
#
# - `CNAE` can miss a fit that all but flattens one channel, or that moves the data further than the second-order estimate allows.
# - `CNAE` has the most false alarms. It names an outlier whether or not the curves suffered. With very little noise it may also name ordinary rows.
# - `PostNonlinearISA` misses only where the size asked for is larger than the true groups.
#
# ## Accuracy, speed and memory
#
# The table sets the default `CNAE`, followed by `MVES`, beside the values *printed* in the paper. The settings were chosen on seeds from 1,000 up, and these trials use seeds from 0.
# They keep the demo instance's matrix, whose entries are far larger than standard Gaussian ones. The paper says that its matrix is standard Gaussian, but [we infer](noise_free.ipynb#with-the-matrix-redrawn) that it was one like this.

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
# - Over 20 random instances (Gaussian $A$, uniform $s$) the median dist is {glue:text}`random_median` and the worst is {glue:text}`random_worst`.
# - At $N = 5{,}000$ the default is **about {glue:text}`speedup` times faster** than our `authors_demo` preset trained by pieces. That is the median over five seeds, each timed in one process.
# - From 12,500 to 200,000 samples, time grows as $N$ to the power {glue:text}`exponent`. The whole process peaks at {glue:text}`peak_gb` GB, because samples pass through the networks in blocks.
#
# dist hardly falls with $N$ here: at these sizes it is set by how well 32 units can draw the curves, and a larger `width` lowers it.
#
# Machine: {glue:text}`machine`. Regenerate with `make reproduce ONLY="accuracy speed scaling ablation warned isa_warned devices"`.
#
# ## Many channels, and other devices
#
# Every network has one input, and the samples never move. So the default evaluates each network at four nodes per unit, and reaches the samples by cubic interpolation with weights that are worked out once.
# A sample then costs four multiplications, whatever the width. Each iterate is still judged on the networks themselves, and the two presets never use the grid.
#
# The table times a whole fit by torch on each device that the experiment found.
# Its *ceiling* is the least time for the same tensor operations, if each cost only the slowest of three things: its arithmetic at the device's best rate for a matrix product, its memory traffic at the best rate for a sum of vectors, and one launch.
# A *read* brings a number back to Python, which on a GPU means waiting. Operations and reads are counted with the large blocks that a GPU gets.

# %% tags=["hide-input"]
timed = load("devices")
columns = {
    "Updates": timed["updates"].map("{:.0f}".format),
    "Operations per update": timed["update_operations"].map(number),
    "Reads per update": timed["update_reads"].map("{:.0f}".format),
    "Operations in all": timed["operations"].map(number),
}
for device in ("cpu", "cuda", "auto"):
    for key, label in [("seconds", "seconds"), ("least_seconds", "ceiling"), ("dist", "dist")]:
        if f"{device}_{key}" in timed:
            columns[f"{device}: {label}"] = timed[f"{device}_{key}"].map(number)
assert (timed["cpu_seconds"] > timed["cpu_least_seconds"]).all(), "No fit beats its ceiling."
names = [f"{row.method}, M = {row.M}, N = {row.n:,}" for row in timed.itertuples()]
pd.DataFrame(columns).set_axis(names)

# %% [markdown]
# CPU times are for one thread. The rows with $M = 3$ are the demo instance, and those with $M = 200$ a random instance with $K = 5$.
#
# ```{note}
# **The GPU path is unmeasured.** `device="cuda"` selects a GPU, and the tests check that every tensor follows the chosen device, but no result in this book ran on one.
# The size above which `device="auto"` takes a GPU is an estimate, and so is its choice of the CPU wherever the pieces apply. On CUDA a seed does not repeat a fit exactly.
# On a machine with one, `make reproduce ONLY=devices` adds its columns to this table. [The numerical packages are enough](../book/contributing.md#on-a-gpu) for that experiment.
# ```
#
# ## Your own problem
#
# {func}`~cnae_lib.solve_alm` is the loop of {eq}`eq-multipliers`, and `CNAE` is one of its users.
# It takes any torch module that maps some rows of samples to a loss and to violations, both per sample.
#
# [Your own method](your_method.ipynb#a-torch-module-of-your-own) trains another autoencoder with it.
#
# The samples need not be data. Hang a chain of 40 links between $(-1, 0)$ and $(1, 0)$, and let each link be a sample: its loss is its height, and its violation is the error in its length.
# A chain of length $2 \sinh 1$ should settle on the catenary $y = \cosh x - \cosh 1$.


# %% mystnb={"figure": {"caption": "The joints of a chain, found by the loop that trains the autoencoder, lie on the catenary.", "name": "fig-chain"}, "image": {"alt": "Dots along a U-shaped curve that hangs between two points at the same height."}}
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
# ## Watch, save and go on
#
# A callback gets a copy of the model at the start and after each update.
# `save` writes one `.npz` file with no pickle in it, which `load` opens on any device. With `warm_start=True`, a further `fit` goes on from the present curves.

# %%
dists = []


def watch(now, update):
    dists.append(subspace_distance(data.S, now.transform(data.X)))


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
# **1.** Fit with `width=8` and `width=64`. How does dist change with the width?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# It falls about a hundredfold, or more. Without noise, the only error left is in how well the units can draw the curves.
# :::

# %% tags=["solution", "nbval-ignore-output"]
narrow, wide = (
    subspace_distance(data.S, CNAE(3, width=R, device="cpu", random_state=0).fit_transform(data.X))
    for R in (8, 64)
)
assert wide < narrow / 3, "Wider networks draw the curves more closely."
print(f"dist is {narrow:.0e} at width 8, and {wide:.0e} at width 64.")

# %% [markdown]
# **2.** What do the chain's multipliers, `last.multipliers`, mean? Check your answer against the catenary.
#
# :::{admonition} Solution
# :class: dropdown solution
#
# A multiplier is the force that holds its constraint, so here it is the tension in a link.
# With a weight of one per unit of length, the tension in this catenary is $\cosh x$: least at the bottom, and greatest at the ends.
# :::

# %% tags=["solution", "nbval-ignore-output"]
middles = (across[:-1] + across[1:]) / 2
assert np.allclose(last.multipliers, np.cosh(middles), rtol=0.01), "They are the tensions."
print(f"They run from {last.multipliers.min():.2f} at the bottom to {last.multipliers.max():.2f}.")
