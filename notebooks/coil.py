# %% [markdown]
# # Clustering images: Fig. 7 and Table 6
#
# Does CNAE give better features for clustering than PCA, or than the pixels themselves?
# With ten objects it beats the pixels, by at least the printed lead, but PCA gains most of that too. With five objects we find no lead.
#
# This chapter follows Section 6.3 of {cite:t}`lyu2021`.

# %% tags=["hide-input", "needs-data"]
import warnings

import matplotlib.pyplot as plt
import pandas as pd

from cnae_book.collected import PAPER, coil_trials, half_interval, printed_value
from cnae_book.experiments import coil
from cnae_book.figures import comparisons
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import fixed_mean_sd, quote
from cnae_book.stored import load
from cnae_lib.datasets import load_coil20

use_style()

# %% [markdown]
# ## The task
#
# COIL-20, by Nene, Nayar and Murase of Columbia University, shows 20 objects from 72 angles each, here at 32 by 32 pixels ({numref}`fig-coil`).

# %% mystnb={"figure": {"caption": "One view of each object. Compare Fig. 7 of Lyu and Fu.", "name": "fig-coil"}, "image": {"alt": "Twenty small grey photographs of toys and household objects."}} tags=["hide-input"]
images, labels = load_coil20()
assert labels[::72].tolist() == list(range(20)), (
    "With the chapter's own settings, the figure shows each object once."
)
comparisons.objects(images[::72])
plt.show()

# %% [markdown]
# We draw 5 or 10 objects, and deal each one's views into 42 for training, 15 for validation and 15 for testing.
# A method learns features from the training images, k-means clusters those, and the clusters' centres then label the test images.
#
# The paper leaves several steps open. These are our choices.
#
# - The views are dealt at random, and every method gets the same five draws.
# - *CNAE (paper)* is the recipe of the text, run to its stopping rule with one constraint on all pixels, as Eq. (15) has it. k-means sees the top $K$ principal directions of its output.
# - Validation accuracy chooses among the paper's grid: widths of 32, 64, 128 and 256, and $K = 5$, 10, 20, 40, 100 and 200. A tie goes to the smaller. PCA, AE and NMF choose among the same $K$.
# - MVES and our own two methods stop at $K = 20$, since their cost rises steeply with $K$. Our `CNAE` uses segments of $K$ evenly spaced pixels, and is held to one width and **one multiplier update**, so it is not quite our default.
# - NMFR is left out, as in the paper.
#
# Here is one trial on every fourth row and column of pixels, with $K = 5$.

# %%
with warnings.catch_warnings(action="ignore"):  # CNAE may warn that it cannot pin the curves down.
    for method in ("raw data", "PCA", coil.ONE_UPDATE):
        row = coil.cluster(coil.METHODS[method], classes=5, sizes=[5], seed=0, pixel_step=4)
        assert row["acc"] > 0.4, (
            "With the chapter's own settings, every method beats chance, which is about 0.2, twice over."
        )
        print(f"{method:24} test accuracy {row['acc']:.1f}")

# %% [markdown]
# ## Table 6
#
# ACC is the accuracy under the best naming of the clusters, NMI the normalised mutual information, and ARI the adjusted Rand index. For each, 1 is perfect.
# NMF is non-negative matrix factorisation, and AE is the [plain autoencoder](noise_free.ipynb#the-rivals).
# Each entry is the mean and standard deviation of five draws, and then the printed value in brackets. The paper prints no spread.
# The *lead* is the accuracy less that of the raw data on the same draw.
# Two kinds of row are not in the paper: [Unmixer](trust.ipynb) is clustered by its abundances, and *weighted* gives each pixel of CNAE's output its spread in the data.
# Unmixer is held to archetypes with no curve or brightness, which halves its time at $K = 20$.

# %% tags=["hide-input"]
trials = coil_trials()


def table(classes):
    def entry(method, scores):
        theirs = printed_value("Lyu-Fu 6", method, classes, scores.name.replace("lead", "acc"))
        if scores.name == "lead":
            theirs -= printed_value("Lyu-Fu 6", "raw data", classes, "acc")
        return fixed_mean_sd(scores) + ("" if pd.isna(theirs) else f" ({theirs:.3f})")

    groups = trials[trials["classes"] == classes].groupby("method", sort=False)
    columns = {"acc": "ACC", "lead": "lead", "nmi": "NMI", "ari": "ARI"}
    rows = {
        method: {label: entry(method, group[name]) for name, label in columns.items()}
        for method, group in groups
    }
    return pd.DataFrame(rows).T.rename_axis(columns=f"{classes} objects")


table(5)

# %% tags=["hide-input"]
table(10)

# %% [markdown]
# The accuracies vary widely because some draws of objects are easier than others.
# Comparing methods on the *same* draw removes that source of spread ({numref}`fig-coil-leads`).

# %% mystnb={"figure": {"caption": "Each method's lead over the raw data: five draws, and their mean with its 95% interval.", "name": "fig-coil-leads"}, "image": {"alt": "Intervals for each method. They lie around zero for five objects, and mostly above zero for ten."}} tags=["hide-input"]
leads = trials.query("method != 'raw data'")
by_draw = leads.pivot(index=["classes", "seed"], columns="method", values="lead")
cnae = by_draw[PAPER].groupby("classes")
over_pca = (by_draw[PAPER] - by_draw["PCA"]).groupby("classes")
theirs = {
    classes: printed_value("Lyu-Fu 6", "CNAE", classes, "acc")
    - printed_value("Lyu-Fu 6", "raw data", classes, "acc")
    for classes in (5, 10)
}
assert cnae.mean()[10] > max(theirs[10], cnae.agg(half_interval)[10]), (
    "In the chapter's own stored trials, CNAE leads the raw data on ten objects."
)
assert cnae.mean()[5] + cnae.agg(half_interval)[5] < theirs[5], (
    "In the chapter's own stored trials, CNAE misses the printed lead on five objects."
)
assert (over_pca.mean() <= over_pca.agg(half_interval)).all(), (
    "In the chapter's own stored trials, CNAE's lead over PCA may be chance."
)
comparisons.leads(leads)
plt.show()

# %% tags=["remove-cell"]
fits = load("coil").query("method == @PAPER")
assert (fits["stop_reason"] == "feasible").all(), "In the stored trials, every fit meets the rule."
assert fits["warnings"].str.contains("Identifiability").all(), "In the stored trials, all warn."
quote(
    {
        f"coil_{name}_{classes}": f"{lead.mean():+.3f} ± {half_interval(lead):.3f}"
        for name, grouped in [("lead", cnae), ("over_pca", over_pca)]
        for classes, lead in grouped
    }
    | {"coil_fits": str(len(fits)), "coil_updates": f"{fits['updates'].median():.0f}"}
)

# %% [markdown]
# ## What this shows, and what it does not
#
# All {glue:text}`coil_fits` fits of the text's recipe met the stopping rule, after a median of {glue:text}`coil_updates` multiplier updates. The figures here are means with their 95% intervals.
#
# With ten objects, its lead over the raw data is {glue:text}`coil_lead_10`, which confirms the paper. But its lead over PCA is {glue:text}`coil_over_pca_10`, so we have not shown that the curves add anything to the reduction that follows them.
#
# With five objects, its lead is {glue:text}`coil_lead_5`, below the printed one, and linear MVES has the best mean. Which objects are drawn matters, and the paper does not say which it drew. Its printed lead over the next best method there is about 4 of 75 test images.
#
# This experiment lies outside the theory. Turning an object is not mixing, and 210 or 420 images cannot determine 1,024 curves. CNAE warned of that in every fit.
# The paper does not say how $K$ enters, and another reading, such as segments of $K$ pixels, could give other numbers.
#
# Regenerate with `make reproduce ONLY=coil`.

# %% [markdown]
# ## Try this
#
# **1.** Change `seed` in the small trial. How far does the raw data's accuracy move?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# Further than any method's mean lead. The seed chooses the objects, and some sets of five are much more alike than others. That is why we compare methods on the same draw.
# :::

# %% tags=["solution"]
by_seed = [coil.cluster(None, 5, [5], seed, pixel_step=4)["acc"] for seed in range(6)]
print(f"Over six seeds, the accuracy runs from {min(by_seed):.1f} to {max(by_seed):.1f}.")

# %% [markdown]
# **2.** How many draws would it take to detect a lead of 0.05?
#
# :::{admonition} Solution
# :class: dropdown solution
#
# The mean lead over $n$ draws has the standard error $\sigma / \sqrt n$, where $\sigma$ is the deviation of the lead between draws.
# Its 95% interval excludes zero once the mean is 1.96 standard errors. For that to happen four times in five, the true lead must be another 0.84 standard errors above that.
# So $n \approx (2.8\, \sigma / 0.05)^2$. Our $\sigma$ comes from only five draws, so the answer is rough.
# :::

# %% tags=["solution"]
deviation = cnae.std()[10]
draws = (2.8 * deviation / 0.05) ** 2
print(f"With ten objects the deviation is {deviation:.2f}, so about {draws:.0f} draws.")
