"""Each assignment, run as a student would: with its solution, and as it is handed out."""

import re
from pathlib import Path

import nbformat
import pytest

from cnae_book.course.assignments import notebooks

NOTEBOOKS = notebooks(Path(__file__).parents[2])
each = pytest.mark.parametrize("name", ["idea", "proofs", "rerun"])


def run(name, seed, change=lambda code: code):
    cells, scope = nbformat.reads(NOTEBOOKS[f"{name}.ipynb"], 4).cells, {}
    for cell in cells:
        if cell.cell_type == "code":
            exec(change(cell.source.replace("SEED = 0", f"SEED = {seed}")), scope)
    return scope["marks"]


@each
def test_the_solution_earns_every_mark_with_numbers_that_depend_on_the_seed(name, capsys):
    numbers = []
    for seed in (0, 1, 2026):
        marks = run(f"{name}_solution", seed)
        printed = capsys.readouterr().out
        assert marks.earned == marks.offered, printed
        numbers.append(re.findall(r"Hand in the number (\S+)", printed))
    assert [len(set(task)) for task in zip(*numbers, strict=True)] == [3] * 4
    stated = [int(n) for n in re.findall(r"## Task .*\((\d+) marks", NOTEBOOKS[f"{name}.ipynb"])]
    assert (stated[:4], sum(stated)) == ([*marks.offered.values()], 20)


@each
@pytest.mark.parametrize("answer", ["raise NotImplementedError", "return 1.0", "return None"])
def test_every_check_fails_on_the_starter_and_on_a_guess(name, answer):
    marks = run(name, 0, lambda code: code.replace("raise NotImplementedError", answer))
    assert [*marks.earned.values()] == [0] * 4
    assert "SOLUTION" not in NOTEBOOKS[f"{name}.ipynb"]


def written_task(name):
    """Return the text of the last task, and the cells that follow it."""
    cells = [cell.source for cell in nbformat.reads(NOTEBOOKS[f"{name}.ipynb"], 4).cells]
    start = next(i for i, cell in enumerate(cells) if cell.startswith("## Task 5"))
    return cells[start], cells[start + 1 :]


@each
def test_only_the_solution_has_a_model_answer_and_its_marks_add_up(name):
    solved, _ = written_task(f"{name}_solution")
    question, answer = solved.split("**Model answer.**")
    split = [int(marks) for marks in re.findall(r"\| (\d+) \|$", answer, re.MULTILINE)]
    assert len(split) > 1
    assert f"({sum(split)} marks" in question
    assert written_task(name) == (f"{question}*Your answer.*", ["marks"])
    assert "ANSWER" not in NOTEBOOKS[f"{name}_solution.ipynb"]


def test_the_model_report_quotes_what_its_code_prints(capsys):
    run("rerun_solution", 0)
    printed = re.findall(r"^make_.*", capsys.readouterr().out, re.MULTILINE)
    report = written_task("rerun_solution")[0].replace("`", "")
    assert len(printed) == 2
    assert re.findall(r"^- (make_.*)", report, re.MULTILINE) == printed
