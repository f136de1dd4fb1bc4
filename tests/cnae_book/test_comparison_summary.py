import io
import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from cnae_book import latex_table, markdown_table, plot_trials

ODD = r"[a|b] 50% & $x_1$ \ {~^#} <*>"


def trials_of(method, dist, setting="N = 5,000", problem="mine", stored=False):
    fixed = {"method": method, "problem": problem, "setting": setting, "stored": stored}
    rows = pd.DataFrame({"seed": range(len(dist)), "dist": dist} | fixed)
    status = np.where(rows["dist"].isna(), "failed: Error", "ok")
    return rows.assign(mse=rows["dist"] / 1000, fit_seconds=1.0, status=status)


BOOK = trials_of("book", [0.5], stored=True)
TRIALS = pd.concat(
    [
        trials_of("mine", [0.1, 0.2, 0.3]),
        trials_of("mine", [0.1, np.nan, 0.3], "N = 10,000"),
        trials_of("broken", [np.nan] * 3),
        BOOK,
    ]
)


def test_a_cell_says_what_it_rests_on():
    assert markdown_table(TRIALS).splitlines() == [
        "| dist (centred) | N = 5,000 | N = 10,000 | trials |",
        "| --- | --- | --- | --- |",
        "| mine | 0.200 ± 0.100 | 0.200 ± 0.141 (2 of 3, 1 failed) | 3 |",
        "| broken | failed | not run | 3 |",
        "| book | 0.500 (1 of 3) | not run | 1 |",
    ]
    assert "| broken | failed |" in markdown_table(TRIALS, "fit_seconds")


def test_table_2_shows_the_mse_and_small_values_get_exponents():
    table = latex_table(trials_of("mine", [0.1, 0.3], problem="Table 2"))
    assert table.splitlines()[2:5:2] == [
        r"MSE & N = 5,000 & trials \\",
        r"mine & $(2.0 \pm 1.4) \times 10^{-4}$ & 2 \\",
    ]
    assert r"CNAE (printed by Lyu and Fu) & $(4.1 \pm 3.2) \times 10^{-4}$ & 10 \\" in table


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        ([0.004], r"$4.0 \times 10^{-3}$"),
        ([0.00401, 0.00399], r"$(4.00 \pm 0.01) \times 10^{-3}$"),
        ([0.001, 0.001], r"$(1.0 \pm 0.0) \times 10^{-3}$"),
        ([0.0, 0.0], r"$0.0 \pm 0.0$"),
        ([0.2, 0.4], r"$0.300 \pm 0.141$"),
    ],
)
def test_latex_gets_numbers_and_no_e_notation(values, cell):
    assert f"mine & {cell} &" in latex_table(trials_of("mine", values))


PAPERS = pd.concat(
    [
        trials_of("mine", [0.1, 0.3], problem="Table 1"),
        trials_of("CNAE (paper)", [0.3, 0.5], problem="Table 1", stored=True),
        trials_of("CNAE (ours)", [0.02, 0.04], problem="Table 1", stored=True),
    ]
).assign(dist_form="centred")


def test_rows_are_chosen_by_either_name_and_the_best_is_bold_among_those_that_were_run():
    rows = ["CNAE (printed)", "CNAE (paper)", "mine"]
    assert markdown_table(PAPERS, methods=rows, bold=True).splitlines() == [
        "| dist (centred) | N = 5,000 | trials |",
        "| --- | --- | --- |",
        "| CNAE (printed by Lyu and Fu) | 0.01 (uncentred) | 10 |",
        "| CNAE (paper, rerun) | 0.400 ± 0.141 | 2 |",
        "| mine | **0.200 ± 0.141** | 2 |",
    ]
    table = latex_table(PAPERS, methods=["CNAE (cnae_lib default)", "mine"], bold=True)
    assert table == latex_table(PAPERS, methods=["CNAE (ours)", "mine"], bold=True)
    assert r"CNAE (cnae\_lib default) & {\boldmath$0.030 \pm 0.014$} & 2" in table
    with pytest.raises(ValueError, match=r"No row is named 'theirs'.*'CNAE \(ours\)'"):
        latex_table(PAPERS, methods=["theirs"])


def test_several_scores_stand_side_by_side():
    lines = markdown_table(PAPERS, ["dist", "mse"]).splitlines()
    assert lines[0] == "| method | dist (centred), N = 5,000 | MSE, N = 5,000 | trials |"
    assert "| MVES (printed by Lyu and Fu) | 0.99 (uncentred) |  | 10 |" in lines
    assert "| CNAE (printed by Lyu and Fu) | 0.01 (uncentred) | 4.1e-4 ± 3.2e-4 | 10 |" in lines


def test_forms_are_never_mixed_in_silence():
    centred = PAPERS.drop(columns="dist_form")
    assert "| MVES (printed by Lyu and Fu) | 0.99 (uncentred) |" in markdown_table(centred)
    with pytest.raises(ValueError, match="mix the forms"):
        markdown_table(pd.concat([PAPERS, centred.assign(method="other", dist_form="authors")]))
    saved = markdown_table(PAPERS.assign(dist_form="paper"))
    assert saved.startswith("| dist (uncentred) |")
    assert "| MVES (printed by Lyu and Fu) | 0.99 |" in saved


@pytest.mark.parametrize("informed", ["Bayes oracle", "NMFR (right signs)"])
def test_a_method_that_is_given_the_truth_is_never_bold(informed):
    trials = pd.concat([PAPERS, trials_of(informed, [0.01, 0.02], problem="Table 1", stored=True)])
    bold = [line for line in markdown_table(trials, bold=True).splitlines() if "**" in line]
    assert bold == [r"| CNAE (cnae\_lib default) | **0.030 ± 0.014** | 2 |"]


def test_the_plot_shows_the_chosen_rows_and_marks_those_scored_otherwise():
    forms = np.where(PAPERS["stored"], "authors, uncentred", "authors")
    figure = plot_trials(PAPERS.assign(dist_form=forms), methods=["CNAE (paper)", "mine"])
    ticks = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    plt.close(figure)
    assert ticks == ["CNAE (paper, rerun), uncentred", "mine"]
    assert len(figure.axes[0].lines) == 4


def test_joined_results_count_no_trial_twice_and_pool_no_two_methods():
    assert markdown_table(pd.concat([BOOK, TRIALS])) == markdown_table(TRIALS)
    both = pd.concat([BOOK, BOOK.assign(problem="Table 3", dist=0.7)])
    assert "| mine, N = 5,000 | Table 3, N = 5,000 |" in markdown_table(both)
    with pytest.raises(ValueError, match="'mine' has two different trials"):
        markdown_table(pd.concat([TRIALS, trials_of("mine", [0.9])]))


def test_trials_read_back_from_a_file_give_the_same_table():
    trials = trials_of("mine", [0.1, 0.3], setting="", problem="powders")
    saved = pd.read_csv(io.StringIO(trials.to_csv()))
    assert markdown_table(saved) == markdown_table(trials)
    assert markdown_table(saved).startswith("| dist (centred) | powders |")


def test_an_unknown_metric_and_an_empty_selection_are_refused():
    with pytest.raises(ValueError, match="not 'rmse'"):
        markdown_table(TRIALS, "rmse")
    with pytest.raises(ValueError, match="no trials"):
        plot_trials(TRIALS[:0])
    with pytest.raises(ValueError, match="methods is empty"):
        plot_trials(TRIALS, methods=[])


def test_a_name_stays_text():
    trials = trials_of(ODD, [0.5])
    assert r"| \[a\|b\] 50% \& \$x\_1\$ \\ {\~^#} \<\*\> |" in markdown_table(trials)
    assert r"50\% \& \$x\_1\$ \textbackslash{} \{" in latex_table(trials)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="Needs pdflatex.")
def test_the_latex_compiles_with_no_package(tmp_path):
    table = latex_table(pd.concat([PAPERS, trials_of(ODD, [0.5])]), ["mse"], bold=True)
    (tmp_path / "t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\stop")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "t.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_the_plot_has_each_trial_its_mean_and_the_failures():
    figure = plot_trials(pd.concat([TRIALS, trials_of(ODD, [0.0])]))
    figure.canvas.draw()
    first, second = figure.axes
    assert second.get_title() == "N = 10,000"
    assert [list(line.get_xdata()) for line in second.lines] == [[0.1, 0.3], [0.2]]
    assert [text.get_text() for text in first.texts] == ["3 failed"]
    plt.close(figure)
