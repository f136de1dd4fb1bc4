# %% [markdown]
# # Real mixtures
#
# Does learning a curve help on measured data?
# On mixed tissues it finds the logarithm that the laboratory applied, without being told. On one set of powders a curve and a free brightness both help, on another nothing blind works, and on two airborne scenes only the brightness matters.
#
# This chapter is for a reader deciding whether to try {class}`~cnae_lib.Unmixer` on [their own data](your_data.ipynb).
# Errors are root mean square errors (RMSE) of the abundances, and settings are the defaults, with $K$ given.

# %% tags=["hide-input", "needs-data"]
import matplotlib.pyplot as plt
import numpy as np

from cnae_book.figures import beyond
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import fixed_mean_sd, quote
from cnae_book.stored import load, load_arrays
from cnae_lib import Unmixer
from cnae_lib.datasets.minerals import hapke_albedo
from cnae_lib.datasets.real import load_clay, load_jasper, load_oxides, load_samson, load_tissue
from cnae_lib.demix import fcls
from cnae_lib.metrics import abundance_rmse, match_components

use_style()
trials = load("scenes").query("scene not in ['linear', 'hapke']")
rmse = trials.pivot_table("rmse", "method", "scene")


def first_fit(scene):
    trial = trials.query("scene == @scene and method == 'Unmixer' and seed == 0").iloc[0]
    return load_arrays("scenes", trial["trial"])


# %% [markdown]
# ## Tissues: a curve whose truth we know
#
# Shen-Orr and colleagues mixed RNA from rat liver, brain and lung in known proportions, and measured 13,841 genes in 42 samples (doi:10.1038/nmeth.1439).
# Amounts of RNA add, and the data are published as their logarithms. So they are $x = g(As)$ with $g = \log_2$, and the curve that undoes it is $2^x$.
#
# `Unmixer` is told only that there are three tissues. {numref}`fig-tissue` has the curve that it learns.

# %% mystnb={"figure": {"caption": "Left: the curve learned from the tissue mixtures, and the true one, scaled to agree at the first and last percentiles of the data. Right: the estimated proportions against the prepared ones.", "name": "fig-tissue"}, "image": {"alt": "Two convex curves that lie close together under a straight line, beside points along a diagonal."}} tags=["hide-input"]
expression, prepared = load_tissue()
stored = first_fit("tissue")
grid, learned = stored["learned_curve"]
low, high = np.quantile(expression, [0.01, 0.99])
usual = (grid >= low) & (grid <= high)
curves = {"learned": learned[usual], "true": np.exp2(grid[usual]), "no curve": grid[usual]}
assert np.corrcoef(curves["learned"], curves["true"])[0, 1] > 0.99, (
    "In the stored run, the learned curve is close to the true one."
)
beyond.curve_and_shares(grid[usual], curves, prepared, stored["abundances"])
plt.show()

# %% tags=["remove-cell"]
tissue = rmse["tissue"]
assert tissue["Unmixer"] < 0.5 * tissue["neither"], (
    "In the stored runs, the curve halves the error."
)
quote(
    {
        "tissue_rmse": tissue["Unmixer"],
        "tissue_linear": tissue["neither"],
        "tissue_told": tissue["textbook"],
        "tissue_constant": trials.query("scene == 'tissue'")["rmse_of_constant"].iloc[0],
    }
)

# %% [markdown]
# Its RMSE is {glue:text}`tissue_rmse`. Linear unmixing of the logarithms has {glue:text}`tissue_linear`, and guessing a third of each has {glue:text}`tissue_constant`.
# Being told the true curve does no better, at {glue:text}`tissue_told`: even that gives shares of the signal, which [need not be the prepared proportions](calibration.ipynb).
#
# ## Powders in the laboratory
#
# Baschetti and colleagues mixed clay, sulfate and basalt in 53 known proportions, and measured each three times (doi:10.5281/zenodo.15364090).
# Light bounces among the grains, so a little dark basalt darkens the mixture a lot.
#
# `Unmixer` sees the spectra alone, from 400 to 2400 nm. We keep every tenth wavelength for this live run.

# %%
spectra, S = load_clay()
X = spectra[:, ::10]

model = Unmixer(n_components=3, random_state=0).fit(X)
plain = Unmixer(n_components=3, curve="linear", normalize=False, random_state=0).fit(X)
ours, linear = (abundance_rmse(S, fit.transform(X)) for fit in (model, plain))
assert ours < 0.5 * linear, "With the chapter's own settings, Unmixer halves the error."
print(f"RMSE {ours:.2f}, against {linear:.2f} for linear unmixing")
print(*model.diagnostics_.concerns, sep="\n")

# %% [markdown]
# Hapke's theory of powders says that the grains' *albedo*, the share of light that they scatter and do not absorb, mixes linearly, and gives the curve from reflectance to albedo.
# With the brightness held fixed, as it is in that theory, the learned curve is close to his ({numref}`fig-clay`).

# %% mystnb={"figure": {"caption": "Left: the spectra, coloured by their proportions of clay (blue), sulfate (orange) and basalt (green). Right: the curve learned with normalize=False, and Hapke's for isotropic grains seen from above.", "name": "fig-clay"}, "image": {"alt": "A fan of spectra, beside two concave curves that lie close together above a straight line."}} tags=["hide-input"]
steady = Unmixer(n_components=3, normalize=False, random_state=0).fit(X)
grid = np.linspace(X.min(), X.max(), 100)
curves = {
    "learned": steady.linearize(np.tile(grid[:, None], X.shape[1]))[:, 0],
    "Hapke": hapke_albedo(grid),
    "no curve": grid,
}
_, to_hapke, to_line = np.corrcoef(list(curves.values()))[0]
assert to_hapke > to_line, "With the chapter's own settings, the curve is nearer to Hapke's."
beyond.shared_curve(X, S, grid, curves)
plt.show()

# %% mystnb={"figure": {"caption": "Estimated proportions, each joined to the prepared one. The corners are clay (left), sulfate (right) and basalt (top).", "name": "fig-clay-triangles"}, "image": {"alt": "Three triangles. With linear unmixing the points crowd towards basalt, and with Unmixer they spread out."}} tags=["hide-input"]
estimates = {"prepared": S, "linear": plain.transform(X), "Unmixer": model.transform(X)}
estimates = {name: found[:, match_components(S, found)] for name, found in estimates.items()}
basalt = {name: found[:, 2].mean() for name, found in estimates.items()}
assert basalt["linear"] > basalt["Unmixer"] > basalt["prepared"], (
    "With the chapter's own settings, some bias towards basalt remains."
)
beyond.triangles(S, estimates, lines=True)
plt.show()

# %% [markdown]
# Some bias towards basalt remains ({numref}`fig-clay-triangles`). Light sees the grains' cross-sections, which need not match the prepared proportions, and no blind method can know the difference.
#
# ## Powders that defeat it
#
# Koirala and colleagues (2021) mixed oxides of aluminium, iron and silicon in 42 compositions. Here a blind fit is no better than giving every sample the mean composition, and it warns.

# %% tags=["nbval-ignore-output"]
oxides, shares = load_oxides()
oxides = oxides[:, ::5]

failed = Unmixer(n_components=3, random_state=0).fit(oxides)
error = abundance_rmse(shares, failed.transform(oxides))
guess = np.sqrt(shares.var(axis=0).mean())
assert error > guess, "With the chapter's own settings, the blind fit fails."
assert failed.diagnostics_.concerns, "With the chapter's own settings, a check objects."
print(f"RMSE {error:.2f}, against {guess:.2f} for the mean composition")
print(*failed.diagnostics_.concerns, sep="\n")


# %% tags=["remove-cell"]
def pure_spectra(X, S):
    return np.array([X[share > 0.999].mean(axis=0) for share in S.T])


def width_over_length(E):
    length, width, _ = np.linalg.svd(E - E.mean(axis=0), compute_uv=False)
    return width / length


corners = pure_spectra(oxides, shares)
aluminium, _, silicon = corners / np.linalg.norm(corners, axis=1, keepdims=True)
thin, usual = width_over_length(corners), width_over_length(pure_spectra(X, S))
assert thin < usual / 3, "The oxides' triangle is much the thinner."
told = abundance_rmse(shares, fcls(hapke_albedo(oxides), hapke_albedo(corners)))
quote({"oxide_angle": np.degrees(np.arccos(aluminium @ silicon)), "oxides_told": told})
quote({"oxides_width": f"{thin:.0%}", "powders_width": f"{usual:.0%}"})

# %% [markdown]
# The cause is that two of the powders are white. The spectra of aluminium and silicon oxide differ by an angle of {glue:text}`oxide_angle` degrees, and silicon's lies almost on the line between the other two.
# So the triangle of the pure spectra is only {glue:text}`oxides_width` as wide as it is long, where that of clay, sulfate and basalt has {glue:text}`powders_width`.
# Across so thin a triangle, a small error in the curve or in a sample's packing looks like a large change of composition. Even the pure spectra and Hapke's curve leave an RMSE of {glue:text}`oxides_told`.
# [A few known mixtures](calibration.ipynb#against-regression) do better, since they show which changes of the spectrum mean nothing.
#
# ## Brightness that varies
#
# Slopes and shadows scale a pixel's whole spectrum, and so does the packing of a powder. That is the brightness $b$ of [the model](likelihood.ipynb#the-model). It acts **before** the curve, as lighting does before a detector:
#
# $$
# x = g(b\, A s) .
# $$ (eq-brightness)
#
# Now doubling an endmember and halving its amount gives the same data, so the shares need a convention. Ours is that endmembers have unit length, and `endmembers_` shows them at the median brightness.
# Known endmembers keep their own scale, unless you set `normalize=True`. The *verdict*, which `print(model.diagnostics_)` gives, says which convention holds.
#
# ## Endmembers that vary
#
# In a real scene no two trees have the same spectrum, and a few pixels fit nothing. The likelihood then stretches the simplex to hold the oddest pixels.
#
# So where [no model leaves only noise](trust.ipynb#the-rules), the corners may be **archetypes**, which must themselves be averages of samples. They replace those of the smallest simplex if they make the samples more likely.
# Ours start as averages of at least 1% of the samples, and minimise the sum of distances to the simplex, with dim samples counting for less.
# Where nearly pure pixels form a cluster, the corner then moves to its densest part.
#
# ```{literalinclude} ../cnae_lib/demix/archetypes.py
# :pyobject: _recentre
# ```
#
# ## Samson and Jasper Ridge
#
# These two airborne scenes are standard tests. Their references, by Feiyun Zhu, come from a *linear* unmixing and not from the ground ({numref}`fig-samson` and {numref}`fig-jasper`).


# %% mystnb={"figure": {"caption": "Samson, with the first seed.", "name": "fig-samson"}, "image": {"alt": "Two rows of three abundance maps that look alike."}} tags=["hide-input"]
def compare(scene, reference, names):
    found = first_fit(scene)["abundances"].reshape(reference.shape)
    assert np.sqrt(np.mean((found - reference) ** 2)) < 0.05, "In the stored run, the maps agree."
    beyond.map_pairs(reference, found, names)
    plt.show()


compare("Samson", load_samson()[1], ["soil", "tree", "water"])

# %% mystnb={"figure": {"caption": "Jasper Ridge, with the first seed.", "name": "fig-jasper"}, "image": {"alt": "Two rows of four abundance maps."}} tags=["hide-input"]
compare("Jasper Ridge", load_jasper()[1], ["tree", "water", "dirt", "road"])

# %% [markdown]
# ## Which part of the model pays
#
# The table gives the RMSE over three seeds, with no band thinned out. "No curve" is `curve="linear"`, "no brightness" is `normalize=False`, and "neither" is both.
# "Textbook" applies the field's usual transform in place of a learned curve: $2^x$ for the tissues, and $-\log x$ for the powders and oxides. The constant guess gives every component the same share.

# %% tags=["hide-input"]
default = trials.query("method == 'Unmixer'").groupby("scene", sort=False)
scenes = ["Samson", "Jasper Ridge"]
assert (rmse.loc["Unmixer", scenes] <= [0.043, 0.072]).all(), "In the stored runs, we match EDAA."
assert (rmse.loc["Unmixer"] < rmse.loc["neither"]).all(), "In the stored runs, the model pays."
assert default["codes"].agg(lambda codes: codes.str.contains("structure").all()).all(), (
    "In the stored runs, every fit raises the concern `structure`."
)
assert rmse["powders"].idxmin() == "Unmixer", "In the stored runs, the powders need both parts."
table = trials.pivot_table("rmse", "method", "scene", aggfunc=fixed_mean_sd, sort=False)
table.loc["Unmixer's curve"] = default["chosen"].agg(lambda kinds: ", ".join(kinds.unique()))
table.loc["constant guess"] = default["rmse_of_constant"].first().map("{:.3f}".format)
table.fillna("").rename_axis(index=None, columns=None)

# %% [markdown]
# ## What this shows, and what it does not
#
# A learned curve pays on the tissues. On the powders either a curve or a brightness removes about half of the error, and both together do a little more. What is left includes a bias that no blind method can know.
# All five fits raise the concern `structure`, and rightly: measured data never quite follow the model.
#
# The references of the two scenes are linear unmixings. They test brightness and endmembers, and cannot show a curve to be right. Without a brightness, shade passes for the darkest material.
#
# For scale, the archetypal method EDAA {cite:p}`zouaoui2023` on unit-length samples scores 0.118 on the powders, 0.043 on Samson and 0.072 on Jasper Ridge.
# Those figures come from a separate run of its authors' HySUPP toolbox, which `make reproduce` does not repeat.
#
# These data sets are not an independent test: `Unmixer` was developed with all five in view.
#
# Regenerate with `make reproduce ONLY=scenes`.
#
# ## Try this
#
# **1.** Fit the mixtures of clay and basalt alone, with `n_components=2`. Are the abundances in the right order? Are they right?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# They are in the right order, and too low in clay. Dark basalt takes more than its share of the signal, with two components as with three.
# :::

# %% tags=["solution", "nbval-ignore-output"]
pair = S[:, 1] == 0
found = Unmixer(n_components=2, random_state=0).fit_transform(X[pair])
truth = S[pair][:, [0, 2]]
clay = found[:, match_components(truth, found)[0]]
assert np.corrcoef(clay, truth[:, 0])[0, 1] > 0.9, "With these settings, the order is right."
assert clay.mean() < truth[:, 0].mean(), "With these settings, there is too little clay."
for share in np.unique(truth[:, 0])[::2]:
    print(f"prepared {share:.1f}, found {clay[truth[:, 0] == share].mean():.2f}")

# %% [markdown]
# **2.** In {eq}`eq-brightness`, let $g = \log_2$. What does the brightness do to a sample, and what is it in the laboratory?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Since $\log_2(b\, As) = \log_2 b + \log_2(As)$, it adds the same number to every gene. It is the total amount of RNA on the chip, which biologists remove by normalising each sample.
# :::
