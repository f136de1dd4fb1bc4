"""JCAMP-DX spectra: pairs of numbers, or ordinates that may be compressed."""

import re

import numpy as np

from cnae_lib.io.bands import unit_in
from cnae_lib.io.curves import Curve
from cnae_lib.io.limits import MAX_BANDS
from cnae_lib.io.messages import Ambiguous, listed, parsing, shortened
from cnae_lib.io.spectra import Hints

# A letter is the sign and first digit of a value (SQZ), a difference (DIF) or a count (DUP).
_SQZ, _DIF, _DUP = "ihgfedcba@ABCDEFGHI", "rqponmlkj%JKLMNOPQR", "STUVWXYZs"
_DIGIT = {c: str(n) for form in (_SQZ, _DIF) for n, c in enumerate(form, -9)}
_DIGIT |= {c: str(n) for n, c in enumerate(_DUP, 1)} | {"?": "nan"}
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]\d+)?"
_REFERENCE = re.compile(r"(?i)([\W_]*(dark|white|ref(erence)?|background))+[\W_]*(spectrum|scan)?")


def jcamp_curves(lines: list[str], hints: Hints) -> list[Curve]:
    text = "\n".join(line.partition("$$")[0].strip() for line in lines)
    curves, kinds, block = [], [], dict[str, str]()
    for record in re.split(r"(?m)^##", text)[1:]:
        label, _, value = record.partition("=")
        label = re.sub(r"[-\s_/]", "", label).upper()
        block = ({} if label == "TITLE" else block) | {label: value.strip()}
        if label == "NTUPLES":
            raise ValueError("It holds JCAMP-DX n-tuples. Export each spectrum as XYDATA.")
        if label in ("XYDATA", "XYPOINTS"):
            with parsing(f"JCAMP-DX in '{shortened(title := block.get('TITLE', ''))}'"):
                x, y = _points(block, hints.decimal, *value.strip().split("\n"))
            curves.append(Curve.of(title, x, y, unit_in(block.get("XUNITS", ""))))
            kinds.append((block.get("YUNITS", "").upper(), bool(_REFERENCE.fullmatch(title))))
    if not curves:
        raise ValueError("It holds no XYDATA or XYPOINTS. Export the spectrum, not its peaks.")
    names = [f"{curve.name} ({unit})" for curve, (unit, _) in zip(curves, kinds, strict=True)]
    wanted = (hints.variable or "").upper() if len(set(kinds)) > 1 else ""
    chosen = [n for n, name in enumerate(names) if wanted in name.upper()]
    if len({kinds[n] for n in chosen}) != 1:
        cause = f"Its blocks differ in YUNITS, or include dark or reference scans: {listed(names)}."
        raise Ambiguous(cause, "--variable with a word from the title or unit of those to read")
    return [curves[n]._replace(y_unit=kinds[n][0]) for n in chosen]


def _points(block: dict[str, str], mark: str | None, form: str, *lines: str) -> np.ndarray:
    def stated(label: str, default: float | None = None) -> float:
        if default is None and not block.get(label):
            raise ValueError(f"it has no {label}")
        return float(block[label].replace(",", ".")) if block.get(label) else default or 0

    shown = any("," in block.get(label, "") for label in ("FIRSTX", "LASTX", "FIRSTY", "YFACTOR"))
    comma = "." if (mark == "comma" if mark else shown) and "." not in "".join(lines) else ","
    rows = [_tokens(re.sub(r"(?<=\d),(?=\d)", comma, line)) for line in lines if line]
    if "++" not in form or all(len(row) == 2 and row[1][0] not in _DIGIT for row in rows):
        x, y = np.array([_value(t) for row in rows for t in row]).reshape(-1, 2).T
        x, starts = x * stated("XFACTOR", 1), list[int]()
    else:
        (y, starts), unit = _ordinates(rows), stated("XFACTOR", 1)
        x = np.linspace(stated("FIRSTX"), stated("LASTX"), len(y))
    if stated("NPOINTS", len(y)) != len(y):
        advice = "; for decimal commas, give --decimal comma" * ("," in "".join(lines))
        raise ValueError(f"it fails the format's own checks, with {len(y):,} points{advice}")
    for (first, *_), n in zip(rows, starts, strict=False):  # Abscissas may be rounded, or one off.
        if abs(float(first) * unit - x[n]) > 1.5 * max(abs(x[1] - x[0]), unit * first.isdigit()):
            raise ValueError(f"the line with abscissa {first} stands where {x[n]:g} is due")
    return np.array([x, y * stated("YFACTOR", 1)])


def _tokens(line: str) -> list[str]:
    """An E is an exponent before a sign, or among plain numbers. Elsewhere it is a digit."""
    parts = re.findall(r"[^\s,;]+", line)
    if len(parts) > 1 and all(re.fullmatch(rf"{_PLAIN}([Ee]\d+)?", part) for part in parts):
        return parts
    return re.findall(rf"{_PLAIN}|[^\s,;][\d.]*", line)


def _value(token: str) -> float:
    return float(_DIGIT.get(token[0], token[0]) + token[1:])


def _ordinates(rows: list[list[str]]) -> tuple[np.ndarray, list[int]]:
    """Also return where each line starts. After a difference, it repeats the last ordinate."""
    y: list[float] = []
    step, starts = None, []
    for _, *tokens in rows:
        starts.append(len(y) - (step is not None))
        waived = tokens == ["@"] and len(starts) == len(rows)  # A last check may be a lone zero.
        if step is not None and not (np.isclose(_value(tokens.pop(0)), y[-1], 1e-9) or waived):
            raise ValueError(f"it fails the format's own checks at point {len(y):,}")
        step = None
        for token in tokens:
            if token[0] in _DUP:
                repeats = np.arange(1, min(_value(token), MAX_BANDS - len(y) + 2))
                y += (y[-1] + (step or 0) * repeats).tolist()
            else:
                step = _value(token) if token[0] in _DIF else None
                y.append(_value(token) if step is None else y[-1] + step)
    return np.array(y), starts
