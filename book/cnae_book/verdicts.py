"""The rules that turn trials into a verdict on a printed result."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

import numpy as np
import pandas as pd

from cnae_book.collected import AUTHORS, OURS, PAPER, WIDE, half_interval

AS_DESCRIBED, AS_CODED = "reproduced as described", "reproduced with the authors' demo settings"
WITH_CHANGES, NOT_REPRODUCED = "reached only with our changes", "not reproduced"
INCONCLUSIVE, NOT_COMPARABLE = "inconclusive", "not comparable"
AS_INFERRED = "reproduced with an inferred SNR"
VERDICTS = (
    AS_DESCRIBED,
    AS_CODED,
    AS_INFERRED,
    WITH_CHANGES,
    NOT_REPRODUCED,
    INCONCLUSIVE,
    NOT_COMPARABLE,
)
# An error matches within this factor of the printed one, and a score within this distance.
FACTOR, DISTANCE = 1.5, 0.03
FEWEST_TRIALS = 3
# CNAE's set-ups in the order that we consult them, each with the verdict that a match earns.
SET_UPS = {PAPER: AS_DESCRIBED, WIDE: AS_DESCRIBED, AUTHORS: AS_CODED, OURS: WITH_CHANGES}


class Finding(NamedTuple):
    """A verdict with its evidence. Each series is named after its row in a chapter's table."""

    trials: pd.Series
    verdict: str
    reason: str = ""
    others: tuple[pd.Series, ...] = ()
    """The set-ups that did not decide the verdict."""

    def adding(self, reason: str) -> "Finding":
        return self._replace(reason=f"{self.reason} {reason}".strip())


class Entry(NamedTuple):
    """One row of the scorecard."""

    result: str
    link: str
    printed: float | str
    """A number, or what a figure shows."""
    finding: Finding


class Target(NamedTuple):
    """The range in which a mean matches a printed result."""

    low: float = -inf
    high: float = inf

    def met_by(self, trials: pd.Series) -> bool:
        return len(trials) >= FEWEST_TRIALS and bool(self.low <= trials.mean() <= self.high)

    def missed_by(self, trials: pd.Series) -> bool:
        """A miss needs the mean's 95% interval wholly outside the range."""
        if len(trials) < FEWEST_TRIALS:
            return False
        low, high = _interval(trials)
        return high < self.low or low > self.high

    def holds_interval_of(self, trials: pd.Series) -> bool:
        low, high = _interval(trials)
        return self.low <= low and high <= self.high

    def shortfall(self, trials: pd.Series) -> float:
        """Return how far the mean lies outside the range."""
        return max(self.low - trials.mean(), trials.mean() - self.high, 0)

    def why_undecided(self, trials: pd.Series) -> str:
        """Say how many trials would put the interval outside the range, if the mean stayed."""
        if len(trials) < FEWEST_TRIALS:
            return "There are too few trials to tell."
        needed = (1.96 * trials.std() / max(self.shortfall(trials), 1e-300)) ** 2
        needed = float(f"{max(needed, len(trials) + 1):.2g}")
        return f"For this spread, a decision would take about {needed:,.0f} trials."


def _interval(trials: pd.Series) -> tuple[float, float]:
    """Return the mean's 95% interval.

    One large error widens Student's interval downwards too, even below zero. A mean is never below
    the geometric mean, so for positive values the lower limit of that is a lower limit as well.

    >>> [round(end, 2) for end in _interval(pd.Series([1, 1, 1, 1, 1, 1, 1, 1, 1, 100]))]
    [0.56, 33.3]
    """
    mean, half = float(trials.mean()), half_interval(trials)
    if (trials <= 0).any():
        return mean - half, mean + half
    logs = np.log(trials)
    return max(mean - half, float(np.exp(logs.mean() - half_interval(logs)))), mean + half


def error_of(printed: float, rival: bool = False) -> Target:
    """A method must be about as good as printed. A rival must also be about as bad."""
    return Target(printed / FACTOR if rival else -inf, printed * FACTOR)


def score_of(printed: float, rival: bool = False) -> Target:
    return Target(printed - DISTANCE, printed + DISTANCE if rival else inf)


def decimal(value: float, digits: int = 2) -> str:
    """Format to `digits` significant figures, with no exponent.

    >>> decimal(0.0001234), decimal(0.1), decimal(1234.5)
    ('0.00012', '0.10', '1,234')
    """
    return f"{value:,.{places(value, digits)}f}"


def places(value: float, digits: int = 2) -> int:
    """Return the decimal places that show `digits` significant figures."""
    return max(0, digits - 1 - int(f"{value:.{digits - 1}e}".split("e")[1]))


def _match(target: Target, trials: pd.Series, verdict: str) -> Finding:
    sure = target.holds_interval_of(trials)
    return Finding(trials, verdict, "" if sure else "The mean matches, but only just.")


def judge_cnae(target: Target, set_ups: Mapping[str, pd.Series]) -> Finding:
    """Try the paper's set-ups in turn. CNAE (ours) counts only once all of those have missed.

    `set_ups` holds the trials of each method in `SET_UPS` that applies.
    """
    named = {method: set_ups[method].rename(method) for method in SET_UPS if method in set_ups}
    theirs = [method for method in named if method != OURS]
    undecided = [method for method in theirs if not target.missed_by(named[method])]
    candidates = undecided or [method for method in named if method == OURS]
    if matches := [method for method in candidates if target.met_by(named[method])]:
        shown = matches[0]
        finding = _match(target, named[shown], SET_UPS[shown])
    else:
        shown = min(undecided or theirs, key=lambda method: target.shortfall(named[method]))
        finding = Finding(named[shown], NOT_REPRODUCED)
        if undecided:
            finding = Finding(named[shown], INCONCLUSIVE, target.why_undecided(named[shown]))
    return finding._replace(others=tuple(named[method] for method in named if method != shown))


def judge(target: Target, trials: pd.Series, printed: float | None = None) -> Finding:
    """Judge a method that has only one set-up, and say on which side of `printed` it lies."""
    side = ""
    if printed is not None:
        side = f"{'Higher' if trials.mean() > printed else 'Lower'} than printed."
    if target.met_by(trials):
        if printed is not None and trials.mean() < printed / FACTOR:
            return Finding(trials, AS_DESCRIBED, side)
        return _match(target, trials, AS_DESCRIBED)
    if target.missed_by(trials):
        return Finding(trials, NOT_REPRODUCED, side)
    return Finding(trials, INCONCLUSIVE, target.why_undecided(trials))


def judge_inferred(stated: Finding, inferred: Finding) -> Finding:
    """Let a definition that we inferred count only where the paper's own definition has missed."""
    if stated.verdict == NOT_REPRODUCED and inferred.verdict in (AS_DESCRIBED, AS_CODED):
        return inferred._replace(verdict=AS_INFERRED, others=(stated.trials,))
    return stated._replace(others=(inferred.trials,))


def judge_lead(printed: float, set_ups: Mapping[str, pd.Series]) -> Finding:
    """Judge a lead over a rival, trial by trial. It must match, and must not be chance.

    A lead that clearly falls short of the printed one is not reproduced, even if it may be zero.
    """
    finding = judge_cnae(score_of(printed), set_ups)
    low, high = _interval(finding.trials)
    if low <= 0 and finding.verdict != NOT_REPRODUCED:
        holds = "both zero and the printed lead" if printed <= high else "zero"
        return finding._replace(verdict=INCONCLUSIVE, reason=f"The interval includes {holds}.")
    return finding


def exponents(trials: pd.DataFrame) -> pd.DataFrame:
    """Fit c in r = a / T ** c to each run: over all T, the two smallest, and the two largest."""
    errors = np.log(trials.pivot_table("amari_percent", "n", ["shapes", "groups", "seed"]))
    spans = {"overall": errors, "first": errors.iloc[:2], "last": errors.iloc[-2:]}
    fits = {name: -np.polyfit(np.log(part.index), part, 1)[0] for name, part in spans.items()}
    return pd.DataFrame(fits, errors.columns)


def judge_power_law(runs: pd.DataFrame, name: str) -> Finding:
    """A power law has one positive exponent, so the last of `exponents` must match the first."""
    last, first = runs["last"].rename(name), runs["first"].mean()
    if not Target(low=0).holds_interval_of(runs["overall"]):
        return Finding(last, INCONCLUSIVE, "The runs do not show that the error falls at all.")
    finding = judge(error_of(first, rival=True), last)
    return finding.adding(f"At the smallest sizes the exponent is {decimal(first)}.")
