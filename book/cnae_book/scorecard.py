"""Each printed result beside ours, with a verdict by the rules of `verdicts`."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product

import pandas as pd

from cnae_book import collected
from cnae_book.collected import PAPER, WIDE, printed_lead, printed_value
from cnae_book.experiments.pnl_isa import PAPER as UNREFINED
from cnae_book.stored import load
from cnae_book.verdicts import (
    AS_DESCRIBED,
    FACTOR,
    NOT_COMPARABLE,
    NOT_REPRODUCED,
    SET_UPS,
    VERDICTS,
    Entry,
    Finding,
    Target,
    decimal,
    error_of,
    exponents,
    judge,
    judge_cnae,
    judge_inferred,
    judge_lead,
    judge_power_law,
    score_of,
)

# The figures print no numbers, so dist stands in for the look of a curve.
STRAIGHT, BENT = Target(high=0.03), Target(low=0.03)
# A separation has failed if its Amari index, in percent, is above this.
FAILED = 10

# The section that holds our version of each table or figure. The build checks these links.
LYU_FU = {
    "Table 1": "noise_free.ipynb#table-1-subspace-distance",
    "redrawn": "noise_free.ipynb#with-the-matrix-redrawn",
    "Table 2": "noise_free.ipynb#table-2-error-of-the-sources",
    "Table 3": "noise.ipynb#table-3-noise-after-the-curves",
    "Table 4": "noise.ipynb#table-4-noise-before-the-curves",
    "Table 5": "moffett.ipynb#all-bands-all-methods",
    "lead 5": "moffett.ipynb#the-lead-over-linear-unmixing",
    "lead 6": "coil.ipynb#the-lead-over-the-raw-data",
    "PCA": "coil.ipynb#whose-lead-is-it",
    "Fig. 4": "noise_free.ipynb#fig-4-why-nmfr-fails",
    "Fig. 5": "too_many_channels.ipynb#does-training-find-a-false-solution",
    "Fig. 8": "runtime.ipynb#steps-and-time",
    "time": "runtime.ipynb#table-1-time-against-nmfr",
    "weights": "noise_free.ipynb#do-the-weights-stay-bounded",
}
SZABO = {
    "Tables": "isa_experiments.ipynb#tables-1-and-2",
    "Fig. 2": "isa_experiments.ipynb#error-against-the-number-of-samples",
    "Fig. 4": "isa_experiments.ipynb#how-many-sources-are-there",
}


def _of(trials: pd.DataFrame, method: str, column: str) -> pd.Series:
    return trials.loc[trials["method"] == method, column].rename(method)


def _set_ups(trials: pd.DataFrame, column: str) -> dict[str, pd.Series]:
    return {m: _of(trials, m, column) for m in SET_UPS if m in set(trials["method"])}


def without_noise() -> Iterator[Entry]:
    trials = collected.noise_free_trials()
    demo = trials.query("instance == 'demo'")
    # The caption of Fig. 4 gives the width, 64, where the text of the tables allows 128 too.
    captioned = demo[(demo["n"] == 5000) & (demo["method"] != WIDE)]
    found = judge_cnae(STRAIGHT, _set_ups(captioned, "dist_uncentred"))
    yield Entry("Fig. 4: CNAE's dist", LYU_FU["Fig. 4"], "straight", found)
    found = judge(BENT, _of(load("fig_4"), "NMFR", "dist_uncentred"))
    yield Entry("Fig. 4: NMFR's dist", LYU_FU["Fig. 4"], "bent", found)

    for table, column, metric in [(1, "dist_uncentred", "dist"), (2, "mse", "MSE")]:
        link, source = LYU_FU[f"Table {table}"], f"Lyu-Fu {table}"
        for n, sized in demo.groupby("n"):
            value = printed_value(source, "CNAE", n, metric.lower())
            found = judge_cnae(error_of(value), _set_ups(sized, column))
            yield Entry(f"Table {table}: CNAE's {metric}, N = {n:,}", link, value, found)
        for method in ("NMFR", "AE", "MVES"):
            value = printed_value(source, method, 10_000, metric.lower())
            rival = _of(demo.query("n == 10_000"), method, column)
            found = judge(error_of(value, rival=True), rival, value)
            yield Entry(f"Table {table}: {method}'s {metric}, N = 10,000", link, value, found)

    value = printed_value("Lyu-Fu 1", "CNAE", 5000, "dist")
    redrawn = trials.query("instance == 'random'")
    found = judge_cnae(error_of(value), _set_ups(redrawn, "dist_uncentred"))
    yield Entry("Table 1: CNAE's dist, on Gaussian matrices", LYU_FU["redrawn"], value, found)


def four_channels() -> Iterator[Entry]:
    """Bent curves on four channels are evidence only from a set-up that straightens three."""
    cells = load("four_channels").groupby("channels")
    sound = list(SET_UPS)
    for channels, name in [("(0, 1, 2)", "1, 2, 3"), ("(0, 2, 3)", "1, 3, 4")]:
        set_ups = _set_ups(cells.get_group(channels), "dist")
        sound = [method for method in sound if STRAIGHT.met_by(set_ups[method])]
        three = judge_cnae(STRAIGHT, set_ups)
        yield Entry(f"Fig. 5: dist with channels {name}", LYU_FU["Fig. 5"], "straight", three)
    four = judge_cnae(BENT, {m: _of(cells.get_group("(0, 1, 2, 3)"), m, "dist") for m in sound})
    yield Entry("Fig. 5: dist with all four", LYU_FU["Fig. 5"], "bent", four)


def by_snr(definition: str) -> Iterator[Entry]:
    """Judge Tables 3 and 4 under one definition of SNR, the paper's "power" or our "variance"."""
    cells = collected.snr_trials(definition).groupby(["noise", "snr_db"])
    for noise, source in collected.NOISE_TABLES.items():
        table = source.replace("Lyu-Fu", "Table")
        for (column, metric), snr_db in product(collected.NOISE_SCORES.items(), (20, 40)):
            value = printed_value(source, "CNAE", snr_db, metric.lower())
            found = judge_cnae(error_of(value), _set_ups(cells.get_group((noise, snr_db)), column))
            yield Entry(f"{table}: CNAE's {metric}, {snr_db} dB", LYU_FU[table], value, found)


def with_noise() -> Iterator[Entry]:
    for stated, (*_, inferred) in zip(by_snr("power"), by_snr("variance"), strict=True):
        trials = inferred.trials.rename(inferred.trials.name + collected.BY_VARIANCE)
        found = judge_inferred(stated.finding, inferred._replace(trials=trials))
        yield stated._replace(finding=found)


def moffett() -> Iterator[Entry]:
    trials, link = collected.moffett_trials(), LYU_FU["Table 5"]
    value = printed_value("Lyu-Fu 5", "CNAE", "lake", "water")
    found = judge_cnae(score_of(value), _set_ups(trials, "water"))
    yield Entry("Table 5: CNAE's water", link, value, found)
    lead = printed_lead("Lyu-Fu 5", "MVES", "lake", "water")
    found = judge_lead(lead, _set_ups(trials, "lead"))
    yield Entry("Table 5: CNAE's lead over MVES", LYU_FU["lead 5"], lead, found)
    for method in ("NMFR", "NHUDAE", "AE", "MVES"):
        value = printed_value("Lyu-Fu 5", method, "lake", "water")
        found = judge(score_of(value, rival=True), _of(trials, method, "water"), value)
        yield Entry(f"Table 5: {method}'s water", link, value, found)


def coil() -> Iterator[Entry]:
    """The scores depend on which objects are drawn, which is not given. So leads are judged."""
    over_raw = collected.coil_leads("raw data").loc[PAPER]
    over_pca = collected.coil_leads("PCA", tune_width=False).loc[PAPER]
    for classes in (5, 10):
        for metric, label in [("acc", "accuracy"), ("nmi", "NMI"), ("ari", "ARI")]:
            lead = printed_lead("Lyu-Fu 6", "raw data", classes, metric)
            found = judge_lead(lead, {PAPER: over_raw.loc[classes, metric]})
            name = f"Table 6: lead in {label} over the raw data, {classes} objects"
            yield Entry(name, LYU_FU["lead 6"], lead, found)
        lead = printed_lead("Lyu-Fu 6", "PCA", classes, "acc")
        found = judge_lead(lead, {PAPER: over_pca.loc[classes, "acc"]})
        name = f"Table 6: lead in accuracy over PCA, {classes} objects"
        yield Entry(name, LYU_FU["PCA"], lead, found.adding("Each chooses among six settings."))


def training() -> Iterator[Entry]:
    trials = collected.fig_8_trials()
    seconds = trials.pivot_table("torch_seconds", "M", "width")
    rise = seconds.iloc[-1] - seconds.iloc[0]
    steepest = rise.idxmax()
    verdict = AS_DESCRIBED if rise.min() > 0 and steepest == rise.index.max() else NOT_REPRODUCED
    largest = trials.query("M == M.max() and width == width.max()")["torch_seconds"]
    size = "K = {K}, M = {M}, width {width}".format(**trials[["K", "M", "width"]].max())
    found = Finding(largest.rename(size), verdict, f"The time rises most at width {steepest}.")
    yield Entry("Fig. 8: seconds in PyTorch", LYU_FU["Fig. 8"], "rising", found)

    cnae, nmfr = (printed_value("Lyu-Fu 1", m, 20_000, "seconds") for m in ("CNAE", "NMFR"))
    ratios = collected.time_over_nmfr().add_prefix(f"{PAPER}, ")
    quickest = ratios.mean().idxmin()
    found = judge(error_of(cnae / nmfr), ratios[quickest])
    found = found._replace(others=tuple(ratios[name] for name in ratios.columns.drop(quickest)))
    found = found.adding("Both methods are our implementations, and neither has a GPU.")
    yield Entry("Table 1: CNAE's time over NMFR's", LYU_FU["time"], "1/6", found)

    growth = collected.weight_growth()["growth"].rename(f"{PAPER}, all problems")
    found = judge(Target(high=FACTOR), growth)
    yield Entry("Section 5.3: growth of the weights", LYU_FU["weights"], "bounded", found)


def _unrefined() -> pd.DataFrame:
    trials = load("isa_accuracy")
    return trials[trials["method"] == UNREFINED]


def _problem(shapes: str, groups: int) -> str:
    return f"letters, M = {groups}" if shapes == "letters" else shapes


def isa_errors() -> Iterator[Entry]:
    problems = _unrefined().query("n == 100_000").groupby(["shapes", "groups"], sort=False)
    for (shapes, groups), runs in sorted(problems, key=lambda item: item[0][0] == "letters"):
        table, setting = (2, groups) if shapes == "letters" else (1, shapes)
        errors = runs["amari_percent"].rename(_problem(shapes, groups))
        setting = "celebrities" if shapes == "faces" else setting
        value = printed_value(f"Szabo {table}", "PNL-ISA", setting, "amari_percent")
        found = judge(error_of(value), errors, value)
        if shapes == "faces":
            found = Finding(errors, NOT_COMPARABLE, "We drew our own faces.")
        name = f"Table {table}: Amari index in %, {setting}{' letters' * (table == 2)}"
        yield Entry(name, SZABO["Tables"], value, found)


def isa_figures() -> Iterator[Entry]:
    trials, link = _unrefined(), SZABO["Fig. 2"]
    # The paper exempts 50 letters from its power law, and says that they need 10,000 samples.
    steady = exponents(trials.query("groups < 50"))
    for (shapes, groups), runs in steady.groupby(["shapes", "groups"], sort=False):
        found = judge_power_law(runs, problem := _problem(shapes, groups))
        if shapes == "letters" and groups <= 4:
            found = found.adding("The paper expects worse results with so few sources.")
        yield Entry(f"Fig. 2: exponent at the largest sizes, {problem}", link, "steady", found)

    errors = trials.query("groups == 50").groupby("n")["amari_percent"]
    before, after = (errors.get_group(n).rename(_problem("letters", 50)) for n in (5_000, 20_000))
    cliff = Target(low=FAILED).met_by(before) and Target(high=FAILED).met_by(after)
    reason = f"At 20,000 samples it is {decimal(after.mean())}."
    found = Finding(before, AS_DESCRIBED if cliff else NOT_REPRODUCED, reason)
    yield Entry("Fig. 2: Amari index in %, 50 letters and 5,000 samples", link, "fails", found)

    counted = load("isa_dimension")
    found = judge(score_of(1), (1.0 * (counted["D"] == counted["D_found"])).rename("all problems"))
    yield Entry("Fig. 4: share of runs that count the sources", SZABO["Fig. 4"], "a gap", found)


Section = Callable[[], Iterator[Entry]]
PAPERS: dict[str, tuple[Section, ...]] = {
    "Lyu and Fu": (without_noise, four_channels, with_noise, moffett, coil, training),
    "Szabó et al.": (isa_errors, isa_figures),
}


def entries(paper: str) -> list[Entry]:
    return [entry for section in PAPERS[paper] for entry in section()]


def tally() -> pd.DataFrame:
    """Count the rows of each verdict, with a column for each paper."""
    given = {paper: Counter(entry.finding.verdict for entry in entries(paper)) for paper in PAPERS}
    return pd.DataFrame({paper: [given[paper][v] for v in VERDICTS] for paper in PAPERS}, VERDICTS)
