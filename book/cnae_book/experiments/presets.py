"""CNAE's rows of Tables 1 and 2, by the papers' own set-ups, and what separates those set-ups."""

from dataclasses import replace

from cnae_book.experiments.benchmark import AUTHORS, DRAWS, PAPER, SIZES, THEIRS, briefly, recover
from cnae_book.runner import Experiment

_TEXT, _CODE = THEIRS[PAPER], THEIRS[AUTHORS]
_TINY = {"method": PAPER, "instance": "demo", "n": 300, "seed": 0}

PRESET_RUNS = Experiment(
    "presets",
    recover,
    [
        {"method": method, "recipe": recipe, "instance": instance, "n": n, "seed": seed}
        | {"keep_history": (instance, n, seed) == ("demo", 5_000, 0)}
        for method, recipe in THEIRS.items()
        for instance, n in SIZES
        for seed in range(DRAWS[instance])
    ],
    tiny=[_TINY | {"recipe": briefly(_TEXT)}],
)

# The settings in which the authors' code differs from the text.
DIFFERENCES = {
    "depth": ["depth"],
    "width": ["width"],
    "length": ["max_updates", "tol"],
    "first multipliers": ["first_multipliers"],
    "kept iterate": ["keep"],
}
_CHANGES = {
    (method, change): replace(start, **{name: getattr(other, name) for name in names})
    for method, start, other in [(PAPER, _TEXT, _CODE), (AUTHORS, _CODE, _TEXT)]
    for change, names in DIFFERENCES.items()
}
_CHANGES |= {(m, "standardised inputs"): replace(r, standardize=True) for m, r in THEIRS.items()}
_CHANGES |= {(m, "double precision"): replace(THEIRS[m], dtype="float64") for m in (PAPER, AUTHORS)}

GAP = Experiment(
    "gap",
    lambda change, **settings: recover(**settings),
    [
        {"method": method, "change": change, "recipe": recipe, "instance": "demo", "n": 5_000}
        | {"seed": seed}
        for (method, change), recipe in _CHANGES.items()
        for seed in range(10)
    ],
    tiny=[_TINY | {"method": AUTHORS, "change": "length", "recipe": briefly(_CODE)}],
)
