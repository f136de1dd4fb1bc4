"""JCAMP-DX spectra: pairs of numbers, or ordinates that may be compressed."""

import re

import numpy as np

from cnae_lib.io.bands import unit_in
from cnae_lib.io.curves import Curve
from cnae_lib.io.limits import MAX_BANDS
from cnae_lib.io.messages import parsing, shortened
from cnae_lib.io.spectra import Hints

# A letter is the sign and first digit of a value (SQZ), a difference (DIF) or a count (DUP).
_SQZ, _DIF, _DUP = "ihgfedcba@ABCDEFGHI", "rqponmlkj%JKLMNOPQR", "STUVWXYZs"
_DIGIT = {c: str(n) for form in (_SQZ, _DIF) for n, c in enumerate(form, -9)}
_DIGIT |= {c: str(n) for n, c in enumerate(_DUP, 1)} | {"?": "nan"}
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]\d+)?"


def jcamp_curves(lines: list[str], hints: Hints) -> list[Curve]:
    text = "\n".join(line.partition("$$")[0].strip() for line in lines)
    curves, block = [], dict[str, str]()
    for record in re.split(r"(?m)^##", text)[1:]:
        label, _, value = record.partition("=")
        label = re.sub(r"[-\s_/]", "", label).upper()
        block = ({} if label == "TITLE" else block) | {label: value.strip()}
        if label == "NTUPLES":
            raise ValueError("It holds JCAMP-DX n-tuples. Export each spectrum as XYDATA.")
        if label in ("XYDATA", "XYPOINTS"):
            with parsing(f"JCAMP-DX in '{shortened(title := block.get('TITLE', ''))}'"):
                x, y = _points(block, *value.strip().split("\n"))
            curves.append(Curve.of(title, x, y, unit_in(block.get("XUNITS", ""))))
    if not curves:
        raise ValueError("It holds no XYDATA or XYPOINTS. Export the spectrum, not its peaks.")
    return curves


def _points(block: dict[str, str], form: str, *lines: str) -> tuple[np.ndarray, np.ndarray]:
    def stated(label: str, default: float | None = None) -> float:
        if default is None and not block.get(label):
            raise ValueError(f"it has no {label}")
        return float(block[label].replace(",", ".")) if block.get(label) else default or 0

    rows = [_tokens(line) for line in lines if line]
    if "++" not in form or all(len(row) == 2 and row[1][0] not in _DIGIT for row in rows):
        x, y = np.array([_value(t) for row in rows for t in row]).reshape(-1, 2).T
        x = x * stated("XFACTOR", 1)
    else:
        y = np.array(_ordinates(rows))
        x = np.linspace(stated("FIRSTX"), stated("LASTX"), len(y))
    if stated("NPOINTS", len(y)) != len(y):
        raise ValueError(f"it fails the format's own checks, with {len(y):,} points")
    return x, y * stated("YFACTOR", 1)


def _tokens(line: str) -> list[str]:
    """An E is an exponent before a sign, or among plain numbers. Elsewhere it is a digit."""
    parts = re.findall(r"[^\s,;]+", line)
    if len(parts) > 1 and all(re.fullmatch(rf"{_PLAIN}([Ee]\d+)?", part) for part in parts):
        return parts
    return re.findall(rf"{_PLAIN}|[^\s,;][\d.]*", line)


def _value(token: str) -> float:
    return float(_DIGIT.get(token[0], token[0]) + token[1:])


def _ordinates(rows: list[list[str]]) -> list[float]:
    """Each line starts with an abscissa. After a difference, it repeats the last ordinate too."""
    y: list[float] = []
    step = None
    for _, *tokens in rows:
        if step is not None and not np.isclose(_value(tokens.pop(0)), y[-1], 1e-9):
            raise ValueError(f"it fails the format's own checks at point {len(y):,}")
        step = None
        for token in tokens:
            if token[0] in _DUP:
                repeats = np.arange(1, min(_value(token), MAX_BANDS - len(y) + 2))
                y += (y[-1] + (step or 0) * repeats).tolist()
            else:
                step = _value(token) if token[0] in _DIF else None
                y.append(_value(token) if step is None else y[-1] + step)
    return y
