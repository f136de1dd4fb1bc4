# %% [markdown]
# # Clustering images: Fig. 7 and Table 6
#
# Section 6.3 of {cite:t}`lyu2021` reports that images cluster better after their constrained autoencoder (CNAE) than as raw pixels, or after principal component analysis (PCA). Does that reproduce?
# With ten objects CNAE beats the raw pixels, but so does PCA, and with equal tuning we detect no difference. With five objects CNAE's lead is far smaller than printed.

# %% tags=["hide-input", "needs-data"]
import warnings

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display

from cnae_book.collected import (
    PAPER,
    coil_leads,
    coil_trials,
    half_interval,
    printed_lead,
    printed_value,
)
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
# A *draw* picks 5 or 10 objects at random, and splits each one's views into 42 for training, 15 for validation and 15 for testing. Every method gets the same draws.
# A method learns $K$ features from the training images. k-means clusters those features, and its centres then label the test images.
#
# Where the paper leaves steps open, we chose these.
#
# - CNAE (paper) has the settings in the paper's text. It learns a curve for each pixel, such that all the transformed pixels sum to one, and PCA then reduces them to $K$ features.
# - Accuracy on the validation images chooses $K$ from the paper's list: 5, 10, 20, 40, 100 and 200. For CNAE it also chooses among four widths of network. A tie goes to the smaller.
# - MVES (linear unmixing) and our own two methods stop at $K = 20$, since their cost rises steeply.
#
# Here is one small trial with $K = 5$, on every fourth row and column of pixels. *CNAE (ours, one update)* is the library's default, stopped after one round of training to save time.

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
# Over five draws, the paper's number, most methods lie within a standard deviation of one another, because some sets of objects are much easier than others.
# The paper does not say which objects it drew, so its scores cannot be compared with ours. Differences between methods can.
#
# Accuracy is the share of test images that are labelled correctly. NMI is the normalised mutual information, and ARI the adjusted Rand index. For each, 1 is perfect.
# AE is a plain autoencoder, NMF is non-negative matrix factorisation, and [Unmixer](trust.ipynb) is our own estimator, used here as a linear one. *Weighted* restores each pixel's standard deviation after CNAE.

# %% tags=["hide-input"]
SCORES = {"acc": "accuracy", "nmi": "NMI", "ari": "ARI"}
first_five = coil_trials().query(f"seed < {coil.PRINTED_DRAWS}")


def table(classes):
    def entry(method, scores):
        theirs = printed_value("Lyu-Fu 6", method, classes, scores.name)
        return fixed_mean_sd(scores) + ("" if pd.isna(theirs) else f" ({theirs:.3f})")

    groups = first_five.xs(classes, level="classes").groupby("method", sort=False)
    rows = {method: [entry(method, runs[name]) for name in SCORES] for method, runs in groups}
    heading = f"{classes} objects: here (printed)"
    return pd.DataFrame(rows, SCORES.values()).T.rename_axis(columns=heading)


table(5)

# %% tags=["hide-input"]
table(10)

# %% [markdown]
# ## The lead over the raw data
#
# A method's *lead* is its score minus that of the raw pixels on the same draw, which cancels the draw's difficulty ({numref}`fig-coil-leads`).
# With ten objects, CNAE's lead in accuracy is {glue:text}`coil_lead_10`, consistent with the printed one. With five it is {glue:text}`coil_lead_5`, where the paper prints {glue:text}`coil_printed_5`. The text gives 95% intervals, and the tables standard deviations.
#
# With five objects, our first five draws agreed so closely that their interval was misleadingly narrow. So we extended that case to 20 draws, a number fixed before we ran them.

# %% mystnb={"figure": {"caption": "Each method's lead in accuracy over the raw data. Small dots are draws, large dots means, and bars 95% intervals.", "name": "fig-coil-leads"}, "image": {"alt": "Intervals for three methods. CNAE and PCA lie near zero for five objects, and above zero for ten."}} tags=["hide-input"]
over_raw = coil_leads("raw data")
lead = over_raw.loc[PAPER, "acc"].groupby("classes")
theirs = {classes: printed_lead("Lyu-Fu 6", "raw data", classes, "acc") for classes in (5, 10)}
assert lead.mean()[10] > max(theirs[10], lead.agg(half_interval)[10]), (
    "In the stored trials, CNAE leads the raw data on ten objects."
)
assert lead.mean()[5] + lead.agg(half_interval)[5] < theirs[5], (
    "In the stored trials, CNAE's lead on five objects is below the printed one."
)
comparisons.leads(over_raw.loc[["MVES", "PCA", PAPER], "acc"])
plt.show()


# %% tags=["hide-input"]
def beside_printed_lead(leads, rival, scores):
    """Tabulate CNAE's leads as a mean and a standard deviation."""
    columns = {
        (f"{classes} objects", SCORES[name]): [
            f"{printed_lead('Lyu-Fu 6', rival, classes, name):.3f}",
            fixed_mean_sd(draws[name]),
        ]
        for classes, draws in leads.loc[PAPER].groupby("classes")
        for name in scores
    }
    return pd.DataFrame(columns, ["CNAE, printed", PAPER])


leads = beside_printed_lead(over_raw, "raw data", SCORES)
display(*(leads[objects].rename_axis(columns=objects) for objects in ("5 objects", "10 objects")))

# %% [markdown]
# ## Whose lead is it?
#
# As far as we can measure, the lead comes from PCA, and not from the curves. CNAE's features pass through PCA too, and the comparison above favours CNAE: validation picks the best of 24 settings for it, of 6 for PCA, and of 1 for the raw data.
#
# To give CNAE and PCA six settings each, we fix CNAE's width, let validation choose only $K$, and average over the four widths.
# CNAE's lead over PCA is then {glue:text}`coil_equal_10` with ten objects, and {glue:text}`coil_equal_5` with five. With all 24 settings it is {glue:text}`coil_tuned_10` and {glue:text}`coil_tuned_5`.
# The interval for ten objects is wide: it shows no lead over PCA, but cannot rule out the small one that the paper prints.

# %% tags=["hide-input"]
over_pca = coil_leads("PCA", tune_width=False)
equal = over_pca.loc[PAPER, "acc"].groupby("classes")
assert (equal.mean().abs() < equal.agg(half_interval)).all(), (
    "In the stored trials, CNAE ties PCA when each has six settings."
)
beside_printed_lead(over_pca, "PCA", ["acc"]).droplevel(1, axis=1).rename_axis(
    columns="lead over PCA"
)

# %% tags=["remove-cell"]
fits = load("coil").query("method == @PAPER")
assert (fits["stop_reason"] == "feasible").all(), "In the stored trials, every fit meets the rule."
assert fits["warnings"].str.contains("Identifiability").all(), "In the stored trials, all warn."
tuned = coil_leads("PCA").loc[PAPER, "acc"].groupby("classes")
quote(
    {
        f"coil_{name}_{classes}": f"{draws.mean():+.3f} ± {half_interval(draws):.3f}"
        for name, grouped in [("lead", lead), ("equal", equal), ("tuned", tuned)]
        for classes, draws in grouped
    }
    | {"coil_printed_5": f"{theirs[5]:.3f}"}
)

# %% [markdown]
# ## What this shows, and what it does not
#
# Clustering these images does not test the theory: turning an object is not mixing, and a few hundred images cannot determine 1,024 curves, as our CNAE warned in every fit.
#
# The paper does not say how $K$ enters its method. Another reading, such as one constraint for every $K$ pixels, could give other numbers.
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
# Further than any mean lead. The seed chooses the objects, and some sets of five are much more alike than others. That is why we compare methods on the same draw.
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
deviation = lead.std()[10]
draws = (2.8 * deviation / 0.05) ** 2
print(f"With ten objects the deviation is {deviation:.2f}, so about {draws:.0f} draws.")
