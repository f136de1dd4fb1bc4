from pathlib import Path

from cnae_book.collected import (
    AUTHORS,
    OURS,
    PAPER,
    moffett_trials,
    noise_free_trials,
    printed_value,
)
from cnae_book.experiments import pnl_isa
from cnae_book.stored import load
from cnae_book.verdicts import decimal

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")


def means(trials, column):
    return trials.groupby("method")[column].mean()


def figures():
    """Return the printed and the measured figure of each row of the README's results."""
    section = README.partition("## What we found")[2].partition("\n## ")[0]
    rows = [line.split("|")[-3:-1] for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in rows[2:]]


def test_the_headline_figures_are_those_of_the_papers_and_of_the_stored_results():
    dist = means(noise_free_trials().query("instance == 'demo' and n == 5000"), "dist_uncentred")
    water = means(moffett_trials(), "water")
    letters = load("isa_accuracy").query("shapes == 'letters' and groups == 10 and n == 100_000")
    amari = [
        printed_value("Szabo 2", "PNL-ISA", 10, "amari_percent"),
        means(letters, "amari_percent")[pnl_isa.PAPER],
    ]
    printed = decimal(printed_value("Lyu-Fu 1", "CNAE", 5000, "dist"))
    assert figures() == [
        [printed, decimal(dist[AUTHORS])],
        [printed, decimal(dist[PAPER])],
        ["", decimal(dist[OURS])],
        *(
            [f"{printed_value('Lyu-Fu 5', method, 'lake', 'water'):.0%}", f"{water[method]:.0%}"]
            for method in (PAPER, "MVES")
        ),
        [f"{decimal(value)}%" for value in amari],
    ]
