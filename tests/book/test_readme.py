from pathlib import Path

from cnae_book.collected import AUTHORS, OURS, PAPER, WIDE, moffett_trials, noise_free_trials
from cnae_book.experiments.regressions import RIVALS
from cnae_book.figures.tables import number
from cnae_book.stored import load

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def means(trials, column):
    return trials.groupby("method")[column].mean()


def figures():
    """Return the two figures of each row of the README's results."""
    section = README.partition("## What we found")[2].partition("## Limits")[0]
    rows = [line.split(" | ")[1:3] for line in section.splitlines() if line.startswith("| ")]
    return [[cell.strip(" |%") for cell in row] for row in rows if row[0][0].isdigit()]


def test_the_headline_figures_are_those_of_the_stored_results_and_their_strongest_rivals():
    trials = noise_free_trials()
    dist = means(trials.query("instance == 'demo' and n == 5000"), "dist_uncentred")
    redrawn = means(trials.query("instance == 'random'"), "dist_uncentred")
    rival = dist.drop([OURS, "SplineLinearizer", "Unmixer"]).min()
    amari = means(load("isa_accuracy").query("groups == 2 and n == 100_000"), "amari_percent")
    race = load("speed")[["spline_seconds", "rival_fit_seconds"]].median()
    blind = load("scenes").pivot_table("rmse", "method", "scene")
    others = blind.loc[["neither", "textbook"]].min()
    known = load("calibration").query("task == 'predict' and mixtures == 3")
    known = known.pivot_table("rmse", "method", "data", aggfunc="median")
    regressions = known.loc[list(RIVALS)].min()
    quoted = "0.118"
    assert f"{quoted} on the powders" in (ROOT / "notebooks" / "real_mixtures.py").read_text(
        "utf-8"
    )
    assert float(quoted) < others["powders"]
    expected = [
        *(["0.01", value] for value in (*dist[[AUTHORS, PAPER, WIDE]], redrawn[AUTHORS])),
        ["0.286", means(moffett_trials(), "lead")[PAPER]],
        ["33.2", amari["PNL-ISA (paper)"]],
        [dist[OURS], rival],
        [dist["SplineLinearizer"], rival],
        race,
        amari[["PNL-ISA (ours)", "PNL-ISA (paper)"]],
        [blind["tissue"]["Unmixer"], others["tissue"]],
        [blind["powders"]["Unmixer"], quoted],
        [blind["oxides"]["Unmixer"], others["oxides"]],
        *([known[data]["Calibrator"], regressions[data]] for data in ("powders", "tissue")),
    ]
    assert figures() == [[v if isinstance(v, str) else number(v) for v in row] for row in expected]


def test_the_speed_of_the_pieces_is_that_of_the_least_ratio():
    steps = load("engines").query("task == 'step'").eval("ratio = torch_seconds / pieces_seconds")
    least = steps.groupby(["problem", "method"])["ratio"].median().min()
    assert f"in 1/{least:.0f} of its time or less" in README
