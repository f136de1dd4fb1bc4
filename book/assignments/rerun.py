# %% [markdown]
# # Assignment: rerunning a paper
#
# You will test one row of Table 1 of Lyu and Fu. Checks give 12 of the 20 marks.
#
# Set `SEED` to the number from your teacher. Complete each function, run its check, and hand in the notebook. Rows are samples.

# %%
SEED = 0

# %%
import numpy as np
from scipy import stats

from cnae_book.course.marks import Marks
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.metrics import subspace_distance

marks, rng = Marks(), np.random.default_rng(SEED)
seeds = [int(seed) for seed in rng.choice(10**6, 10, replace=False)]
difficulty = rng.uniform(0.5, 0.9, 8)
first, second = rng.normal([difficulty + 0.03, difficulty], 0.03)

# %% [markdown]
# ## Task 1: rerun a row (4 marks)
#
# For linear unmixing (MVES), the paper prints a subspace distance of 0.99 from the true sources, and calls its mixing matrix Gaussian.
# For each seed, draw 1,000 samples from `generator`, and return the uncentred `subspace_distance` between the sources `S` and the raw data `X`.
# `make_demo` has the matrix of the authors' demonstration code, and `make_mixture` draws Gaussian ones.


# %%
def raw_distances(generator, seeds):
    # BEGIN SOLUTION
    mixtures = [generator(1000, random_state=seed) for seed in seeds]
    return np.array([subspace_distance(one.S, one.X, center=False) for one in mixtures])
    # END SOLUTION


# %%
@marks.task("Task 1", 4)
def check():
    for generator in (make_demo, make_mixture):
        found = np.asarray(raw_distances(generator, seeds))
        draws = (generator(1000, random_state=seed) for seed in seeds)
        expected = [subspace_distance(data.S, data.X, center=False) for data in draws]
        assert found.shape == (10,), "Return one value for each seed."
        assert np.allclose(found, expected), "Use 1,000 samples, and do not centre."
    return found.mean()


# %% [markdown]
# ## Task 2: a lead, and its interval (3 marks)
#
# Two methods were scored on the same draws. Return the ends of the paired 95% Student's $t$ interval for the mean of `first - second`.


# %%
def lead_interval(first, second):
    # BEGIN SOLUTION
    lead = first - second
    half = stats.t.ppf(0.975, len(lead) - 1) * lead.std(ddof=1) / np.sqrt(len(lead))
    return lead.mean() - half, lead.mean() + half
    # END SOLUTION


# %%
@marks.task("Task 2", 3)
def check():
    low, high = lead_interval(first, second)
    assert np.isclose(low + high, 2 * np.mean(first - second)), "Centre it on the mean lead."
    assert np.isclose(stats.ttest_rel(first - low, second).pvalue, 0.05), (
        "A paired t-test must be just significant at either end."
    )
    return low


# %% [markdown]
# ## Task 3: a verdict (3 marks)
#
# Return "match" if the mean of the errors is at most 1.5 times the printed error, "miss" if its whole 95% $t$ interval is above that limit, and otherwise "inconclusive".


# %%
def verdict(errors, printed):
    # BEGIN SOLUTION
    if errors.mean() <= 1.5 * printed:
        return "match"
    return "miss" if lead_interval(errors, 0)[0] > 1.5 * printed else "inconclusive"
    # END SOLUTION


# %%
@marks.task("Task 3", 3)
def check():
    low = stats.ttest_1samp(first, 0).confidence_interval().low
    for limit, expected in [
        (1.001 * first.mean(), "match"),
        (0.999 * first.mean(), "inconclusive"),
        (1.001 * low, "inconclusive"),
        (0.999 * low, "miss"),
    ]:
        assert verdict(first, limit / 1.5) == expected, f"One case should be {expected!r}."
    return low / 1.5


# %% [markdown]
# ## Task 4: how many trials? (2 marks)
#
# The difference between two methods has mean `lead` and standard deviation `deviation`. Return the fewest draws for which the 95% interval lies above zero with probability 0.8. Use the normal approximation.


# %%
def draws_needed(deviation, lead):
    # BEGIN SOLUTION
    return int(np.ceil((stats.norm.ppf([0.975, 0.8]).sum() * deviation / lead) ** 2))
    # END SOLUTION


# %%
@marks.task("Task 4", 2)
def check():
    deviation = np.std(first - second, ddof=1)
    n = draws_needed(deviation, 0.01)
    before, at = stats.norm.sf(stats.norm.ppf(0.975) - np.sqrt([n - 1, n]) * 0.01 / deviation)
    assert before < 0.8 <= at, (
        f"With {n} draws the chance is {at:.3f}, and with one fewer {before:.3f}."
    )
    return n


# %% [markdown]
# ## Task 5: a report (8 marks, from your teacher)
#
# In one page, give the mean and interval of Task 1 for both generators. Which agrees with the printed 0.99? Give your inference about the paper's matrix, one other explanation, and an experiment that would distinguish the two.
#
# BEGIN ANSWER
# **Model answer.** These are the results of ten draws with `SEED = 0`. The cell below prints them for your seed.
#
# - `make_demo`: mean 0.998, 95% interval 0.996 to 1.000
# - `make_mixture`: mean 0.467, 95% interval 0.275 to 0.658
#
# The matrix of the authors' demonstration code agrees with the printed 0.99, to within 0.01. The printed value lies just below that interval, as it would if 0.998 had been cut to two decimals.
# Gaussian matrices, redrawn for each trial, do not agree: 0.99 is far above their interval. That interval is wide because the distance depends strongly on the matrix.
#
# I infer that the paper's trials did not redraw a standard Gaussian matrix, and probably kept the matrix of the demonstration code, or one like it, whose entries are much larger.
# This is not a proof. The distance cannot exceed 1, so many different matrices give a value near 0.99. I also assumed that the paper scored the raw data, and I used fewer samples than it did.
#
# Another explanation is that the authors drew one standard Gaussian matrix and kept it for all trials, and that this draw happened to distort the data strongly.
#
# To distinguish the two, I would use a second printed value: Table 2 gives MVES a mean squared error of 0.092 at 5,000 samples.
# I would draw thousands of Gaussian matrices, keep those with a distance above 0.98, and compute that error for each of them and for the matrix of the demonstration code.
# If that matrix comes close to 0.092 and few of the kept ones do, the evidence favours my inference. If many of them do too, the printed values cannot decide, and I would ask the authors.
#
# | For | Marks |
# |---|---|
# | A mean and a 95% interval for each generator, with the number of draws | 2 |
# | Only `make_demo` agrees with 0.99, argued from the intervals | 1 |
# | An inference about the matrix, stated as an inference and with a limit | 2 |
# | Another explanation that would also give 0.99 | 1 |
# | An experiment that can be run, with the result that each explanation predicts | 2 |


# %%
for generator in (make_demo, make_mixture):
    found = raw_distances(generator, seeds)
    low, high = lead_interval(found, 0)
    print(f"{generator.__name__}: mean {found.mean():.3f}, 95% interval {low:.3f} to {high:.3f}")
    as_described = abs(found.mean() - 0.99) < 0.01 if generator is make_demo else high < 0.99
    assert as_described, "The model answer does not describe this seed's draws."


# END ANSWER

# %%
marks
