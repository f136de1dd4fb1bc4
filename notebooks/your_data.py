# %% [markdown]
# # Your own data
#
# How do I unmix my own spectra?
# Run `cnae unmix` on an image, a table or a folder: it writes the spectra of the pure components (*endmembers*), their fractions in each sample (*abundances*), and a report with diagnostics.
#
# The model is linear mixing followed by an unknown nonlinear function, the *curve*, applied to each band, or *channel*.
# To [install](../book/running.md#installing) the command, run `pip install .` in the repository's folder.
# In a terminal, omit the `!` before each command. [The command reference](../book/commands.md) lists every option and format.

# %% tags=["hide-input", "needs-data"]
import os
import shutil
import sysconfig
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import rasterio

from cnae_book.figures import beyond
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import number, quote
from cnae_book.stored import load
from cnae_lib import Unmixer, read_spectra
from cnae_lib.datasets.real import CLAY, data_folder, load_clay
from cnae_lib.metrics import abundance_rmse

use_style()
warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
prepared = pd.DataFrame(
    load_clay()[1], [Path(name).stem for name in CLAY], ["clay", "sulfate", "basalt"]
)

# Work in a temporary folder, with this environment's command and no progress bars.
home, scratch = Path.cwd(), TemporaryDirectory()
shutil.copytree(data_folder() / "clay_sulfate_basalt", Path(scratch.name, "powders"))
os.chdir(scratch.name)
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
os.environ["TQDM_DISABLE"] = "1"

# %% [markdown]
# ## First, a scene with a known answer
#
# `cnae demo` simulates an image of three mixed powders, unmixes it, and prints the root mean square error (RMSE) of the abundances. Lower is better.

# %%
# !cnae demo -o demo

# %% [markdown]
# The abundances, a GeoTIFF with one band per component, match the truth ({numref}`fig-demo-maps`).

# %% mystnb={"figure": {"caption": "True abundances (top), and the estimates of Unmixer, the estimator that the command runs (bottom).", "name": "fig-demo-maps"}, "image": {"alt": "Two rows of three patchy maps that look the same."}} tags=["hide-input"]
with rasterio.open("demo/true_abundances.tif") as a, rasterio.open("demo/abundances.tif") as b:
    truth, found = (np.moveaxis(image.read(), 0, -1) for image in (a, b))
    beyond.map_pairs(truth, found, b.descriptions)
assert np.sqrt(np.mean((truth - found) ** 2)) < 0.01, (
    "With the chapter's own settings, the maps are right to 0.01."
)
plt.show()

# %% [markdown]
# ## A folder from a spectrometer
#
# The folder `powders` holds [laboratory mixtures](real_mixtures.ipynb#powders-in-the-laboratory) of clay, sulfate and basalt, one text file per spectrum. To follow along, [download the data](../book/running.md#real-data) and copy `clay_sulfate_basalt` to `powders`.
#
# - `-k 3` asks for three components, and `--range` drops the noisy ends of the spectrum.
# - `--vertices archetypes` averages the purest samples into endmembers, which suits data with pure samples.
# - `--no-normalize` fits no *brightness*, a factor that scales a whole sample, since the lighting was constant.
# - `--library` names the components after the nearest reference spectra, without changing the fit.
#
# `--vertices archetypes` and `--no-normalize` make the endmembers easy to recognise, but [the defaults](real_mixtures.ipynb#which-parts-of-the-model-help) give better abundances on these powders.

# %%
Path("pure").mkdir()
for name, sample in {"clay": "Nau-1", "sulfate": "Hexa", "basalt": "FV7"}.items():
    shutil.copy(f"powders/{sample}_00000.asd.rts.txt", f"pure/{name}.txt")
# !cnae unmix powders -k 3 --range 400 2400 --vertices archetypes --no-normalize --library pure -o blind

# %% [markdown]
# **Check the output's first line.** If the samples, bands or wavelengths are unexpected, the input was misread.
#
# Next come the *concerns*, which are failed checks. Here the *residuals*, the differences between measured and fitted spectra, are systematic: real powders do not quite follow the model.
#
# Each endmember ({numref}`fig-powder-endmembers`) is much closer in angle to one reference spectrum than to the others, so its name is reliable.

# %% mystnb={"figure": {"caption": "The powders' estimated endmembers.", "name": "fig-powder-endmembers"}, "image": {"alt": "Three spectra: a flat dark one, and two brighter ones with dips near 1400 and 1900 nm."}}
endmembers = pd.read_csv("blind/endmembers.csv", index_col=0)
assert set(endmembers) == set(prepared), "With the chapter's own settings, all three get a name."
endmembers.plot(xlabel="wavelength (nm)", ylabel="reflectance")
plt.show()

# %% [markdown]
# ## If you know the pure spectra
#
# Give them to `--endmembers`, in any input format, and only the curve is fitted.

# %% tags=["nbval-ignore-output"]
# !cnae unmix powders --endmembers pure --range 400 2400 --no-normalize -o known

# %% [markdown]
# Tables and folders give CSV files, with a row per sample. Here are one mixture's estimates, error bars (one standard deviation) and true (*prepared*) proportions.

# %% tags=["nbval-ignore-output"]
known, bars = (pd.read_csv(f"known/{f}.csv", index_col=0) for f in ("abundances", "error_bars"))
sample = "NAu-1-30_HEX-40_FV7-30_00000.asd.rts"
columns = {"found": known, "error bar": bars, "prepared": prepared}
pd.DataFrame({name: table.loc[sample] for name, table in columns.items()}).round(2)

# %% tags=["remove-cell", "nbval-ignore-output"]
blind = pd.read_csv("blind/abundances.csv", index_col=0)
errors = {
    "blind_rmse": abundance_rmse(prepared, blind.loc[prepared.index]),
    "known_rmse": abundance_rmse(prepared, known.loc[prepared.index]),
}
assert all(0.05 < error < 0.17 for error in errors.values()), (
    "With the chapter's own settings, known endmembers do about as well as found ones."
)
assert known["basalt"].mean() > prepared["basalt"].mean(), (
    "With the chapter's own settings, the command finds too much basalt."
)
assert errors["known_rmse"] > np.sqrt(np.mean(bars**2)), (
    "With the chapter's own settings, the error is larger than the error bars."
)
quote(errors)

# %% [markdown]
# Known endmembers make little difference: over all samples the RMSE is {glue:text}`known_rmse`, against {glue:text}`blind_rmse` with estimated ones.
# The error exceeds the error bars, which omit bias: basalt is overestimated.
# Abundances are fractions of the signal, which equal fractions by weight only if each material gives the same signal per gram.
#
# ## If you know some compositions
#
# A few *standards*, samples of known composition, remove that bias. Give `--fractions` a table of them. We use the pure samples and three mixtures, each measured three times (shown once below).

# %%
standards = prepared[
    prepared.index.str.match(
        "(Nau-1|Hexa|FV7|NAu-1-10_HEX-70_FV7-20|NAu-1-20_HEX-30_FV7-50|NAu-1-60_HEX-20_FV7-20)_0000"
    )
]
standards.to_csv("standards.csv", index_label="sample")
standards[::3]

# %%
# !cnae unmix powders --fractions standards.csv --range 400 2400 --no-normalize -o calibrated

# %% tags=["remove-cell", "nbval-ignore-output"]
calibrated = pd.read_csv("calibrated/abundances.csv", index_col=0)
misses = (calibrated - prepared).drop(standards.index)
calibrated_rmse = np.sqrt(np.mean(misses**2))
assert calibrated_rmse < 0.04, "With the chapter's own settings, three mixtures remove the bias."
quote({"calibrated_rmse": calibrated_rmse})

# %% [markdown]
# The *cross-validated error* comes from predicting each mixed standard from the others. On the remaining samples the RMSE falls to {glue:text}`calibrated_rmse`. The error bars include this calibration's error.
# [The calibration chapter](calibration.ipynb) explains why so few standards suffice.
#
# A calibrated model also reports each sample's *novelty*, its distance from the standards. Above the threshold of 1, suspect a foreign material or instrument drift. The samples below have more sulfate than any mixed standard.

# %% tags=["nbval-ignore-output"]
pd.read_csv("calibrated/novelty.csv", index_col=0).nlargest(3, "novelty").round(1)

# %% [markdown]
# ## Validate before you rely on it
#
# Give `cnae apply` other samples of known composition. It skips any standards among them.

# %% tags=["nbval-ignore-output"]
prepared.to_csv("prepared.csv", index_label="sample")
# !cnae apply calibrated/model.npz powders --fractions prepared.csv -o validated

# %% tags=["remove-cell", "nbval-ignore-output"]
scores = pd.read_csv("validated/validation_scores.csv", index_col=0)
assert np.allclose(scores["rmsep"], np.sqrt((misses**2).mean())), (
    "With the chapter's own settings, the command scores the samples that were not standards."
)
assert scores["blanks"]["basalt"] == 0, "With the chapter's own settings, all of them hold basalt."

# %% [markdown]
# RMSEP is the root mean square error of prediction, and bias is the mean error. About 95% of true values should lie within two error bars.
# A [detection limit](../book/commands.md#validating-a-model) needs *blanks*, samples without that material. Every scored sample contains basalt.
#
# ## More samples, the same model
#
# `cnae apply` unmixes new samples without refitting, so the components stay the same. Two files represent the next day's spectra.

# %% tags=["nbval-ignore-output"]
Path("later").mkdir()
for path in Path("powders").glob("NAu-1-30_HEX-40_FV7-30_0000[12]*"):
    shutil.copy(path, "later")
# !cnae apply known/model.npz later -o again

# %% [markdown]
# An input with different bands is refused.

# %%
# !cnae apply known/model.npz demo/scene.tif -o wrong

# %% [markdown]
# In Python, the model loads as an {class}`~cnae_lib.Unmixer`, and {func}`~cnae_lib.read_spectra` reads the input. Pass every band: the model ignores those that it excluded.

# %% tags=["nbval-ignore-output"]
model = Unmixer.load("known/model.npz")
later = read_spectra("later")
shares = pd.DataFrame(model.transform(later.values), later.names, known.columns)
assert np.allclose(shares, known.loc[later.names]), (
    "With the chapter's own settings, Python and the command give the same abundances."
)
shares.round(2)

# %% [markdown]
# ## What to try next
#
# | If | Try |
# |---|---|
# | you know whether brightness varies, as with shade | `--normalize` or `--no-normalize` |
# | the number of components is unknown | omitting `-k`, then one more and one fewer than the estimate |
# | a warning reports a fill value | `--nodata` with that value |
# | the image has clouds or unwanted background | `--mask` with a raster that is zero there |
# | the camera gives raw counts | `--white` and `--dark` with its reference scans |
# | endmembers are noisy at their ends or in water bands | one or more narrower `--range` intervals |
# | a region has several times the median residual | one more component |
# | an endmember has impossible values | `--vertices archetypes` |
# | you doubt that the curve matters | `--curve linear`, to compare |
#
# [What Unmixer decides](trust.ipynb) explains a blind fit's concerns, and [the command reference](../book/commands.md#known-compositions) those of a calibration.
#
# ## Large images
#
# Memory hardly grows with file size, and each further gigabyte adds about the same time, because the model is fitted to 5,000 random pixels and applied block by block.
# The table times the whole command, on one thread, on simulated ENVI images with 200 float32 bands, four components and a saturating detector. *Interleave* is the file's storage order.

# %% tags=["hide-input"]
cubes = load("cubes").set_index(["interleave", "file_gb"]).sort_index()
seconds = cubes.loc["bsq", "wall_seconds"]
assert (cubes["peak_gb"] < 1.5).all(), "In the stored runs, memory stays under 1.5 GB."
assert seconds[4.0] < 11 * seconds[0.4], "In the stored runs, time grows with the file."
quote({"cubes_machine": cubes["machine"].iloc[0]})
columns = {"wall_seconds": "seconds", "peak_gb": "peak memory (GB)", "rmse": "abundance RMSE"}
table = cubes[list(columns)].rename(columns=columns).map(number)
table.rename_axis(["interleave", "file (GB)"])

# %% [markdown]
# `--jobs` spreads the blocks over processes, and `--scheduler` over [a cluster](../book/running.md#on-a-cluster), with identical results.
#
# ## What this shows, and what it does not
#
# The command unmixes any file that it can read, even if the model does not suit the data. Its checks use no ground truth, so a result can pass them and still be wrong.
#
# The 5,000 fitted pixels may miss a rare material, which then shows in `residuals.tif`. Add its spectrum as a column of `endmembers.csv`, and give that file to `--endmembers`.
#
# Machine: {glue:text}`cubes_machine`. Regenerate the table with `make reproduce ONLY=cubes`.
#
# ## Try this
#
# **1.** Unmix `demo/scene.tif` with `-k 2 --curve linear --vertices archetypes --no-normalize`. How can you tell that a powder is missing, and where it lies?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The first concern asks for a third component. The report's residual map locates it: the worst-fitting pixels are nearly pure in the missing powder.
# A curve or a brightness would absorb part of that powder's signal, and blur the map.
# :::

# %% tags=["solution"]
# !cnae unmix demo/scene.tif -k 2 --curve linear --vertices archetypes --no-normalize -o two

# %% tags=["solution"]
residuals = read_spectra("two/residuals.tif").values[:, 0]
worst = read_spectra("demo/true_abundances.tif").values[residuals.argsort()[-50:]]
assert worst.mean(axis=0).max() > 0.7, "With the chapter's own settings, one powder fits worst."
print("Mean true abundances of the 50 worst-fitting pixels:", worst.mean(axis=0).round(1))

# %% [markdown]
# **2.** Does `cnae apply` notice if new spectra are in percent?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Yes. The bands match, so it writes abundances that sum to one, but it warns that the residuals are far larger than in the original fit. A script should therefore check the residuals too.
# :::

# %% tags=["solution", "nbval-ignore-output"]
pd.DataFrame(100 * later.values, later.names, later.wavelengths).to_csv("percent.csv")
# !cnae apply known/model.npz percent.csv -o percent

# %% tags=["remove-cell"]
os.chdir(home)
scratch.cleanup()
