# %% [markdown]
# # Real mixtures
#
# Does learning a nonlinearity improve the unmixing of measured data?
# It does for mixed tissues and for one set of powders. On a second set, all our fits to the spectra alone fail, and on two airborne scenes the only gain comes from letting each pixel's brightness vary.
#
# We run {class}`~cnae_lib.Unmixer` with its defaults, *blind*: given only the spectra and the number of materials. It fits $x = g(As)$, where the columns of $A$ are the pure spectra (*endmembers*), $s$ holds their proportions (*abundances*), and $g$ is an unknown curve applied to each value.
# We report the abundances' root mean square error (RMSE): lower is better.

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
# Shen-Orr and colleagues mixed RNA from rat liver, brain and lung in known proportions, and measured 13,841 genes in 42 samples (doi:10.1038/nmeth.1439). Amounts of RNA mix linearly, but are published as logarithms, so $g = \log_2$. The inverse that `Unmixer` learns is close to the true one, $2^x$ ({numref}`fig-tissue`).

# %% mystnb={"figure": {"caption": "Left: the learned and true inverse curves, scaled to agree at the 1st and 99th percentiles of the data. Right: the estimated proportions against the prepared ones.", "name": "fig-tissue"}, "image": {"alt": "Two convex curves that lie close together under a straight line, beside points along a diagonal."}} tags=["hide-input"]
expression, prepared = load_tissue()
stored = first_fit("tissue")
grid, learned = stored["learned_curve"]
low, high = np.quantile(expression, [0.01, 0.99])
usual = (grid >= low) & (grid <= high)
curves = {"learned": learned[usual], "true": np.exp2(grid[usual]), "linear": grid[usual]}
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
    }
)

# %% [markdown]
# `Unmixer`'s RMSE is {glue:text}`tissue_rmse`, against {glue:text}`tissue_linear` for linear unmixing of the logarithms. Linear unmixing of $2^x$, which uses the true curve, gives {glue:text}`tissue_told`. Even that curve yields only each tissue's fraction of the signal, which [can differ from the proportion prepared in the laboratory](calibration.ipynb).
#
# ## Powders in the laboratory
#
# Baschetti and colleagues mixed clay, sulfate and basalt in 53 known proportions, and measured each reflectance spectrum three times (doi:10.5281/zenodo.15364090). Light scatters repeatedly among the grains, so the mixing is nonlinear: a little basalt darkens a mixture a lot.
#
# `Unmixer` more than halves the error of linear unmixing. It also reports a *concern*, a warning from [its own checks](trust.ipynb#the-checks). For speed, we use every tenth wavelength here.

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
# In Hapke's model of powders, what mixes linearly is the *single-scattering albedo*, the fraction of light that a grain scatters and does not absorb. If, as in that model, samples cannot vary in overall brightness (`normalize=False`), the learned inverse curve is close to Hapke's conversion from reflectance to albedo ({numref}`fig-clay`).

# %% mystnb={"figure": {"caption": "Left: the spectra, coloured by their proportions of clay (blue), sulfate (orange) and basalt (green). Right: the learned inverse curve, and Hapke's for isotropic scattering, viewed from above.", "name": "fig-clay"}, "image": {"alt": "A fan of spectra, beside two concave curves that lie close together above a straight line."}} tags=["hide-input"]
steady = Unmixer(n_components=3, normalize=False, random_state=0).fit(X)
grid = np.linspace(X.min(), X.max(), 100)
curves = {
    "learned": steady.linearize(np.tile(grid[:, None], X.shape[1]))[:, 0],
    "Hapke": hapke_albedo(grid),
    "linear": grid,
}
_, to_hapke, to_line = np.corrcoef(list(curves.values()))[0]
assert to_hapke > to_line, "With the chapter's own settings, the curve is nearer to Hapke's."
beyond.shared_curve(X, S, grid, curves)
plt.show()

# %% mystnb={"figure": {"caption": "Lines join the estimated proportions (dots) to the prepared ones. The vertices are clay (left), sulfate (right) and basalt (top).", "name": "fig-clay-triangles"}, "image": {"alt": "Three triangles. With linear unmixing the points crowd towards basalt, and with Unmixer they spread out."}} tags=["hide-input"]
estimates = {"prepared": S, "linear unmixing": plain.transform(X), "Unmixer": model.transform(X)}
estimates = {name: found[:, match_components(S, found)] for name, found in estimates.items()}
basalt = {name: found[:, 2].mean() for name, found in estimates.items()}
assert basalt["linear unmixing"] > basalt["Unmixer"] > basalt["prepared"], (
    "With the chapter's own settings, some bias towards basalt remains."
)
beyond.triangles(S, estimates, lines=True)
plt.show()

# %% [markdown]
# `Unmixer` still overestimates basalt ({numref}`fig-clay-triangles`). Spectra depend on each material's fraction of the grains' cross-sectional area, which need not equal its prepared proportion. No blind method can correct for that.
#
# ## Oxide powders: a failure
#
# Koirala and colleagues (2021) mixed oxides of aluminium, iron and silicon in 42 compositions. Here `Unmixer` does worse than assigning the mean composition to every sample, and it reports concerns. Linear unmixing of the absorbance, $-\log x$, fails too, with an RMSE of {glue:text}`oxides_absorbance`.

# %% tags=["nbval-ignore-output"]
oxides, shares = load_oxides()
oxides = oxides[:, ::5]

failed = Unmixer(n_components=3, random_state=0).fit(oxides)
error = abundance_rmse(shares, failed.transform(oxides))
guess = np.sqrt(shares.var(axis=0).mean())
assert error > guess, "With the chapter's own settings, the blind fit fails."
assert failed.diagnostics_.concerns, "With the chapter's own settings, a concern is raised."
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
quote({"oxides_absorbance": rmse.loc["textbook", "oxides"]})

# %% [markdown]
# The cause is that aluminium oxide and silicon oxide are both white: as vectors, their spectra are {glue:text}`oxide_angle` degrees apart. The triangle formed by the three pure spectra is only {glue:text}`oxides_width` as wide as it is long, against {glue:text}`powders_width` for clay, sulfate and basalt.
# In so thin a triangle, a small error in the curve, or a change in packing, looks like a large change of composition. Even with the pure spectra and Hapke's curve given, the RMSE is {glue:text}`oxides_told`. [Calibrating on a few known mixtures](calibration.ipynb#against-regression) does better.
#
# ## Brightness that varies
#
# Slope, shadow and the packing of a powder scale a whole spectrum. `Unmixer` can give each sample such a factor, its *brightness* $b$. This acts **before** the curve, as illumination acts before a detector:
#
# $$
# x = g(b\, A s) .
# $$ (eq-brightness)
#
# Doubling an endmember and halving its amount then gives the same data, so we define abundances for endmembers scaled to unit Euclidean length. `endmembers_` shows the spectra at the median brightness. Endmembers that you supply keep their scale, unless you set `normalize=True`. `print(model.diagnostics_)` says which convention applies.
#
# ## Endmembers that vary
#
# In a real scene no two trees have the same spectrum. The mixtures should fill a *simplex* (a triangle, for three materials) with the endmembers at its vertices, but a simplex that holds the most unusual pixels is too large.
#
# So when [no model fits to within the noise](trust.ipynb#the-rules), `Unmixer` also tries *archetypal analysis*, and keeps whichever simplex gives the higher likelihood.
# Each endmember is then an *archetype*, an average of at least 1% of the samples. The archetypes minimise the sum of the samples' distances to the simplex, with less weight on dark samples. Where nearly pure pixels form a cluster, the archetype moves to the cluster's densest part.
#
# ## Samson and Jasper Ridge
#
# On these two standard airborne scenes, `Unmixer`'s abundance maps agree closely with Feiyun Zhu's reference maps ({numref}`fig-samson` and {numref}`fig-jasper`). The references come from a *linear* unmixing, not from ground measurements, so they cannot show that a curve is right.
#


# %% mystnb={"figure": {"caption": "Abundance maps of Samson (random seed 0).", "name": "fig-samson"}, "image": {"alt": "Two rows of three abundance maps that look alike."}} tags=["hide-input"]
def compare(scene, reference, names):
    found = first_fit(scene)["abundances"].reshape(reference.shape)
    assert np.sqrt(np.mean((found - reference) ** 2)) < 0.05, "In the stored run, the maps agree."
    beyond.map_pairs(reference, found, names)
    plt.show()


compare("Samson", load_samson()[1], ["soil", "tree", "water"])

# %% mystnb={"figure": {"caption": "Abundance maps of Jasper Ridge (random seed 0).", "name": "fig-jasper"}, "image": {"alt": "Two rows of four abundance maps."}} tags=["hide-input"]
compare("Jasper Ridge", load_jasper()[1], ["tree", "water", "dirt", "road"])

# %% [markdown]
# ## Which parts of the model help
#
# A learned curve helps on the tissues. On the clay, sulfate and basalt ("powders"), either a curve or a varying brightness removes about half of the error, and both together remove a little more. On the airborne scenes only the brightness matters: without it, shade is mistaken for the darkest material.
#
# The table gives the RMSE with all channels, as mean ± standard deviation over three seeds. "Linear" means `curve="linear"`, and "fixed brightness" means `normalize=False`. The "standard transform" replaces the learned curve by $2^x$ for the tissues, and by $-\log x$ for the powders and oxides. `Unmixer` selects all other settings. Blank cells were not run. A "shared" curve is the same for all channels.

# %% tags=["hide-input"]
default = trials.query("method == 'Unmixer'").groupby("scene", sort=False)
scenes = ["Samson", "Jasper Ridge"]
assert (rmse.loc["Unmixer", scenes] <= [0.043, 0.072]).all(), (
    "In the stored runs, EDAA is no better."
)
assert (rmse.loc["Unmixer"] < rmse.loc["neither"]).all(), (
    "In the stored runs, the full model helps."
)
assert default["codes"].agg(lambda codes: codes.str.contains("structure").all()).all(), (
    "In the stored runs, every fit raises the concern `structure`."
)
assert rmse["powders"].idxmin() == "Unmixer", "In the stored runs, the powders need both parts."
table = trials.pivot_table("rmse", "method", "scene", aggfunc=fixed_mean_sd, sort=False)
labels = {
    "Unmixer": "Unmixer",
    "no brightness": "fixed brightness",
    "no curve": "linear",
    "neither": "linear, fixed brightness",
    "textbook": "linear, after the standard transform",
}
table = table.loc[list(labels)].rename(index=labels)
table.loc["guessing equal proportions"] = default["rmse_of_constant"].first().map("{:.3f}".format)
table.loc["curve that Unmixer selects"] = default["chosen"].agg(
    lambda kinds: ", ".join(kinds.unique())
)
table.fillna("").rename_axis(index=None, columns="RMSE")

# %% [markdown]
# ## What this shows, and what it does not
#
# On the powders, `Unmixer` is about as accurate as the strongest rival, entropic descent archetypal analysis, or EDAA {cite:p}`zouaoui2023`. On spectra scaled to unit length, EDAA has an RMSE of 0.118 on the powders, 0.043 on Samson and 0.072 on Jasper Ridge. Some seeds of `Unmixer` choose no brightness there, and are then slightly less accurate than EDAA.
# EDAA's figures come from a separate run of its authors' HySUPP toolbox, which `make reproduce` does not repeat.
#
# On all five data sets, `Unmixer` warns that its residuals are systematic (the concern coded `structure`). These data are not an independent test, because we used them while developing it. On three further measured sets (alcohols, doughs and cell lines), its blind fits have large errors ({numref}`fig-trust`).
#
# Regenerate with `make reproduce ONLY=scenes`.
#
# ## Try this
#
# **1.** In {eq}`eq-brightness`, let $g = \log_2$. What does the brightness do to a sample, and what is it in the laboratory?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Since $\log_2(b\, As) = \log_2 b + \log_2(As)$, it adds the same number to every gene. It is the total amount of RNA measured, which biologists remove by normalising each sample.
# :::
