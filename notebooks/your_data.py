# %% [markdown]
# # Your own data
#
# Does it work on my spectra?
# One command reads an image, a table or a folder of spectra, and writes abundances, endmembers and a report that says whether to trust them.
#
# This chapter is for a reader with a file to unmix, and needs none of the theory. To get the command, run `pip install .` in the repository's folder ([more on installing](../book/running.md#installing)).
# In a terminal, leave out the `!` before each command below. [The command reference](../book/commands.md) has every option and format.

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
# `cnae demo` simulates an image of three powders, and unmixes it as it would yours.

# %%
# !cnae demo -o demo

# %% [markdown]
# Open `demo/report.html` in a browser. It gives the verdict first. Then it shows which component is what, with a colour picture, the maps and the spectra of the pure components (the *endmembers*), and it names the pixels that fit worst.
#
# The *abundances* are each component's share of each pixel. They are in a GeoTIFF with one band per component, which any GIS opens ({numref}`fig-demo-maps`).

# %% mystnb={"figure": {"caption": "The abundances that made the simulated scene, above those that the command found from the image alone.", "name": "fig-demo-maps"}, "image": {"alt": "Two rows of three patchy maps that look the same."}} tags=["hide-input"]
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
# The folder `powders` holds the [laboratory mixtures](real_mixtures.ipynb#powders-in-the-laboratory) of clay, sulfate and basalt, one text file per spectrum, as they were published. To follow along, [download the data](../book/running.md#real-data) and copy its folder `clay_sulfate_basalt` to `powders`.
#
# We ask for three components, and leave out the spectrometer's noisy ends. Some samples are pure, so we ask for *archetypes*, which are endmembers taken from the samples.
# All were lit alike, so we forbid a free brightness. Both choices make the endmembers easy to recognise, at a price: [the defaults](real_mixtures.ipynb#which-part-of-the-model-pays) give better abundances on these powders.
# `--library` names the components after the nearest spectra that you have, and plays no part in the fit.
# It could be a whole ENVI or USGS library. Ours has three spectra.

# %%
Path("pure").mkdir()
for name, sample in {"clay": "Nau-1", "sulfate": "Hexa", "basalt": "FV7"}.items():
    shutil.copy(f"powders/{sample}_00000.asd.rts.txt", f"pure/{name}.txt")
# !cnae unmix powders -k 3 --range 400 2400 --vertices archetypes --no-normalize --library pure -o blind

# %% [markdown]
# **Read the first line first.** If the samples, the bands or the wavelengths are not what you expect, nothing after it matters.
#
# Then come the concerns. Real powders do not quite follow the model, and the verdict estimates how far that could move the abundances. The true error, found below, is several times as large.
# It also says what the abundances are shares of.
#
# Each component is far nearer to one library spectrum than to the runner-up, so the names are safe ({numref}`fig-powder-endmembers`). One that is near to none would keep its number.

# %% mystnb={"figure": {"caption": "The endmembers that the command found in the powders.", "name": "fig-powder-endmembers"}, "image": {"alt": "Three spectra: a flat dark one, and two brighter ones with dips near 1400 and 1900 nm."}}
endmembers = pd.read_csv("blind/endmembers.csv", index_col=0)
assert set(endmembers) == set(prepared), "With the chapter's own settings, all three get a name."
endmembers.plot(xlabel="wavelength (nm)", ylabel="reflectance")
plt.show()

# %% [markdown]
# ## If you know the pure spectra
#
# Then give them to `--endmembers`, in any format that the input can have. Only the curve is left to learn. Spectra that share a name count as one component.

# %% tags=["nbval-ignore-output"]
# !cnae unmix powders --endmembers pure --range 400 2400 --no-normalize -o known

# %% [markdown]
# Tables and folders give CSV files, with a row per sample. Here is one mixture, beside the proportions in which it was prepared.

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
# Over all the mixtures the root mean square error is {glue:text}`known_rmse`, against {glue:text}`blind_rmse` blind, so finding the endmembers was not the difficulty.
# The error is larger than the error bars, which cannot see a bias: here, too much basalt.
#
# An abundance is a share of the signal, and that is a share of the mass only if the grains are alike.
#
# ## If you know some compositions
#
# Then list them in a table, with a column for each component, and give it to `--fractions`. Here are the pure samples and three mixtures, each measured three times. The table shows one row of each three.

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
# On the other mixtures the error is now {glue:text}`calibrated_rmse`, and the error bars include it. The report lists each standard's prediction beside its known composition.
# [The chapter on calibration](calibration.ipynb) explains why so few are enough. If you have only the pure samples so far, give those alone, and the verdict says which mixtures to prepare.
#
# A calibrated model also gives each sample a *novelty*, which is above 1 if the sample is unlike the standards. A foreign material raises it, and so does a drifting instrument. These are the highest.

# %% tags=["nbval-ignore-output"]
pd.read_csv("calibrated/novelty.csv", index_col=0).nlargest(3, "novelty").round(1)

# %% [markdown]
# ## Validate before you rely on it
#
# Give `cnae apply` samples whose compositions you know, and which were not standards. Here the table lists all the powders, and the command leaves out the standards itself.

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
# RMSEP is the root mean square error of prediction, and the bias is the mean error. About 95% of the true shares should lie within two error bars.
# A [detection limit](../book/commands.md#validating-a-model) needs *blanks*, which are samples with none of that material. All of these hold basalt, so it gets none. The report plots predicted against true shares.
#
# ## More samples, the same model
#
# `cnae apply` unmixes new samples without fitting again, so their components mean the same thing. Here two files stand in for the next day's.

# %% tags=["nbval-ignore-output"]
Path("later").mkdir()
for path in Path("powders").glob("NAu-1-30_HEX-40_FV7-30_0000[12]*"):
    shutil.copy(path, "later")
# !cnae apply known/model.npz later -o again

# %% [markdown]
# It refuses other bands than the model's.

# %%
# !cnae apply known/model.npz demo/scene.tif -o wrong

# %% [markdown]
# Python opens the same file, as an {class}`~cnae_lib.Unmixer`. It takes every band of the input, and ignores those that were set aside.
# {func}`~cnae_lib.read_spectra` reads whatever the command reads.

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
# | you know whether brightness varies, as with shade or thickness | `--normalize` or `--no-normalize`, which overrule the data |
# | you do not know the number of components | leaving out `-k`, and then the numbers on each side of the estimate |
# | a warning names a value that fills whole samples | `--nodata` with that value |
# | the image has clouds, water or a background that you do not want | `--mask` with a raster that is zero there |
# | the camera gave raw counts | `--white` and `--dark` with its reference scans |
# | the endmembers are ragged at their ends or in the water bands | a narrower `--range`, or several |
# | a patch of the image has several times the usual residual | one more component |
# | an endmember has impossible values | `--vertices archetypes`, which keeps to averages of your samples |
# | you doubt that the curve matters | `--curve linear`, to compare |
#
# [What Unmixer decides](trust.ipynb) explains each concern.
#
# ## Large images
#
# The model is fitted on a seeded sample of 5,000 pixels, and the image is then unmixed block by block. So memory hardly grows with the file, and time grows in step with it.
#
# The table is for simulated ENVI cubes of 200 float32 bands, with four components and a saturating detector. It times the whole command by the clock, on one thread.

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
# `--jobs` shares the blocks among processes, and `--scheduler` among the workers of [a cluster](../book/running.md#on-a-cluster). Both give the same result as one process.
#
# ## What this shows, and what it does not
#
# The command gives an answer for any file that it can read, whether or not the model suits the data. Its checks use no ground truth, so passing them is no proof.
#
# A material that covers only a few pixels of a large image may be missed by the sample. It then shows in `residuals.tif`, and you can add its spectrum as a column of `endmembers.csv` and give that file to `--endmembers`.
#
# Machine: {glue:text}`cubes_machine`. Regenerate the table with `make reproduce ONLY=cubes`.
#
# ## Try this
#
# **1.** Unmix `demo/scene.tif` with `-k 2`, and with archetypes, no curve and no brightness. How can you tell that a powder is missing, and where it lies?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The verdict asks for a third component. The report's map of residuals shows where it is: the pixels that fit worst are nearly pure in the powder that was left out.
# A curve or a free brightness would stand in for part of that powder, and blur the map.
# :::

# %% tags=["solution"]
# !cnae unmix demo/scene.tif -k 2 --curve linear --vertices archetypes --no-normalize -o two

# %% tags=["solution"]
residuals = read_spectra("two/residuals.tif").values[:, 0]
worst = read_spectra("demo/true_abundances.tif").values[residuals.argsort()[-50:]]
assert worst.mean(axis=0).max() > 0.7, "With the chapter's own settings, one powder fits worst."
print("True mean shares of the 50 pixels that fit worst:", worst.mean(axis=0).round(1))

# %% [markdown]
# **2.** Suppose that the next day's spectra were exported in percent. Does `cnae apply` notice?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The bands match, so it writes results, and the abundances still sum to one. But the residuals are far above those of the fit, and the verdict says so. That is why a script should not stop at the abundances.
# :::

# %% tags=["solution", "nbval-ignore-output"]
pd.DataFrame(100 * later.values, later.names, later.wavelengths).to_csv("percent.csv")
# !cnae apply known/model.npz percent.csv -o percent

# %% tags=["remove-cell"]
os.chdir(home)
scratch.cleanup()
