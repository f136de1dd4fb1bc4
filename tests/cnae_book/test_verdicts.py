import numpy as np
import pandas as pd
import pytest

from cnae_book import verdicts
from cnae_book.collected import AUTHORS, OURS, PAPER, WIDE
from cnae_book.figures.tables import beside_printed
from cnae_book.verdicts import error_of, judge, judge_cnae, judge_lead

GOOD, BAD = pd.Series([0.9, 1.0, 1.1]), pd.Series([9.0, 10, 11])
SCATTERED = pd.Series([0.5, 1, 9])


@pytest.mark.parametrize(
    ("text", "wide", "code", "ours", "verdict", "shown"),
    [
        (GOOD, BAD, BAD, BAD, verdicts.AS_DESCRIBED, GOOD),
        (BAD, GOOD, GOOD / 2, BAD, verdicts.AS_DESCRIBED, GOOD),
        (BAD, SCATTERED, GOOD, BAD, verdicts.AS_CODED, GOOD),
        (BAD, BAD, BAD, GOOD, verdicts.WITH_CHANGES, GOOD),
        (BAD, None, None, GOOD, verdicts.WITH_CHANGES, GOOD),
        (2 * BAD, BAD, 3 * BAD, BAD / 2, verdicts.NOT_REPRODUCED, BAD),
        (BAD, BAD, SCATTERED, GOOD, verdicts.INCONCLUSIVE, SCATTERED),
        (GOOD[:2], None, None, GOOD, verdicts.INCONCLUSIVE, GOOD[:2]),
    ],
)
def test_our_default_decides_only_once_the_papers_set_ups_have_missed(
    text, wide, code, ours, verdict, shown
):
    given = {PAPER: text, WIDE: wide, AUTHORS: code, OURS: ours}
    found = judge_cnae(error_of(1), {m: runs for m, runs in given.items() if runs is not None})
    assert found.verdict == verdict
    assert found.trials.equals(shown)


def test_a_finding_names_the_set_up_that_decided_and_keeps_the_others():
    found = judge_cnae(error_of(1), {PAPER: BAD, AUTHORS: GOOD})
    assert found.trials.name == AUTHORS
    assert [(other.name, other.mean()) for other in found.others] == [(PAPER, 10)]
    assert not found.reason
    assert "only just" in judge_cnae(error_of(1), {PAPER: GOOD + 0.45}).reason


def test_an_inconclusive_row_says_how_many_trials_would_tell():
    # The mean is 0.098 above the limit of 1.5, and the deviation is 1.
    assert "about 400 trials" in judge(error_of(1), pd.Series([0.598, 1.598, 2.598]), 1).reason


def test_one_outlier_does_not_rescue_errors_that_are_all_far_too_large():
    errors = pd.Series([10.0] * 9 + [1000])
    assert judge(error_of(1), errors).verdict == verdicts.NOT_REPRODUCED


def test_a_rival_must_be_about_as_bad_as_printed():
    assert judge(error_of(10), GOOD, 10).verdict == verdicts.AS_DESCRIBED
    assert judge(error_of(10, rival=True), GOOD, 10).verdict == verdicts.NOT_REPRODUCED
    assert judge(error_of(10, rival=True), SCATTERED, 10).verdict == verdicts.INCONCLUSIVE


def test_a_lead_within_chance_of_zero_is_not_reached():
    lucky, sure = pd.Series([-0.05, 0.05, 0.15]), pd.Series([0.04, 0.05, 0.06])
    for text, ours, verdict in [
        (lucky, sure, verdicts.INCONCLUSIVE),
        (-sure, lucky, verdicts.INCONCLUSIVE),
        (sure, lucky, verdicts.AS_DESCRIBED),
        (-sure, -sure, verdicts.NOT_REPRODUCED),
    ]:
        assert judge_lead(0.05, {PAPER: text, OURS: ours}).verdict == verdict


def test_a_lead_far_below_the_printed_one_is_not_reproduced_even_if_it_may_be_zero():
    about_zero = pd.Series([-0.001, 0, 0.001])
    assert judge_lead(0.05, {PAPER: about_zero}).verdict == verdicts.NOT_REPRODUCED
    assert judge_lead(0.02, {PAPER: about_zero}).verdict == verdicts.INCONCLUSIVE


@pytest.mark.parametrize(
    ("stated", "inferred", "verdict", "shown"),
    [
        (GOOD, GOOD / 2, verdicts.AS_DESCRIBED, GOOD),
        (SCATTERED, GOOD, verdicts.INCONCLUSIVE, SCATTERED),
        (BAD, GOOD, verdicts.AS_INFERRED, GOOD),
        (BAD, SCATTERED, verdicts.NOT_REPRODUCED, BAD),
        (BAD, BAD / 2, verdicts.NOT_REPRODUCED, BAD),
    ],
)
def test_an_inferred_definition_never_counts_as_the_papers_own(stated, inferred, verdict, shown):
    found = verdicts.judge_inferred(*(judge(error_of(1), runs) for runs in (stated, inferred)))
    assert found.verdict == verdict
    assert found.trials.equals(shown)


def runs_of(error):
    rng = np.random.default_rng(0)
    rows = [
        {"shapes": "letters", "groups": 2, "seed": seed, "n": n}
        | {"amari_percent": error(n, seed) * rng.lognormal(0, 1e-3)}
        for seed in range(10)
        for n in (1_000, 5_000, 20_000, 100_000)
    ]
    return verdicts.exponents(pd.DataFrame(rows))


def test_each_run_gets_its_planted_exponent():
    fitted = runs_of(lambda n, seed: 7 / n ** (seed / 10))
    for span in ("overall", "first", "last"):
        assert fitted[span].tolist() == pytest.approx(np.arange(10) / 10, abs=0.005)


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (lambda n, _: 90 / n**0.5, verdicts.AS_DESCRIBED),
        (lambda n, _: 1 + 90 / n**0.5, verdicts.NOT_REPRODUCED),
        (lambda n, _: np.exp(-n / 10_000), verdicts.NOT_REPRODUCED),
        (lambda n, seed: n ** (0.1 * (-1) ** seed), verdicts.INCONCLUSIVE),
    ],
    ids=["power law", "levels off", "steepens", "no trend"],
)
def test_a_falling_error_is_a_power_law_only_if_its_exponent_is_steady(error, verdict):
    assert verdicts.judge_power_law(runs_of(error), "letters").verdict == verdict


def test_a_table_names_each_row_in_full_and_shows_the_printed_spread():
    rows = [("CNAE (paper)", 5000, 0.1), ("CNAE (paper)", 5000, 0.3), ("MVES", 10_000, 0.09)]
    table = beside_printed(
        pd.DataFrame(rows, columns=["method", "n", "e"]), "n", "e", "Lyu-Fu 2", "mse"
    )
    assert table.loc["CNAE, printed"].tolist() == ["4.1e-4 ± 3.2e-4", "4.1e-5 ± 1.5e-5"]
    assert table.loc["CNAE (paper)"].tolist() == ["2.0e-1 ± 1.4e-1", ""]
    assert table.loc["MVES, printed"].tolist() == ["not printed", "9.2e-2 ± 6.8e-3"]
