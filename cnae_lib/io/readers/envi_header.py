"""ENVI headers: lines of "name = value", with lists in braces.

They are split here since GDAL stops at a line of 10,000 characters, and `spectral` at a byte that
is not in the system's encoding.
"""

import re
from contextlib import suppress
from pathlib import Path

from cnae_lib.io.messages import counted, listed
from cnae_lib.io.metadata import Declared
from cnae_lib.io.readers.text import read_lines

DATA_SUFFIX = re.compile(r"(\.(img|dat|raw|bin|bsq|bil|bip|envi|cube|sli))?", re.I)


class Header(dict[str, str]):
    """The fields that have a value, by their names in lower case."""

    @classmethod
    def read(cls, path: Path, encoding: str | None) -> "Header":
        lines, _ = read_lines(path, encoding)
        text = "".join(line for line in lines if not line.lstrip().startswith(";"))
        if not text.lstrip().startswith("ENVI"):
            raise ValueError(f"{path.name} is no ENVI header, which starts with the word ENVI.")
        return cls.of(dict(re.findall(r"(?m)^([^=\n]+)=(\s*\{[^}]*\}|.*)", text)))

    @classmethod
    def of(cls, fields: dict[str, str]) -> "Header":
        return cls(
            (" ".join(name.lower().replace("_", " ").split()), value.strip())
            for name, value in fields.items()
            if value.strip().strip("{}").strip()
        )

    @property
    def describes_tiff(self) -> bool:
        return "tiff" in self.get("file type", "").lower()

    def texts(self, key: str) -> list[str]:
        inside = self.get(key, "").strip("{}").strip().removesuffix(",")
        return [" ".join(item.split()) for item in inside.split(",")] if inside else []

    def numbers(self, key: str, count: int) -> list[float]:
        """Return the `count` numbers of a field, or none if it is absent."""
        items = [re.sub(r"\s*;.*", "", line) for line in self.get(key, "").splitlines()]
        items = re.findall(r"[^\s,{}]+", " ".join(items))
        if len(items) in (0, count):
            with suppress(ValueError):
                return [float(item) for item in items]
        raise ValueError(
            f"The header's '{key}' should have {counted(count, 'number')}, and has "
            f"{counted(len(items), 'item')}: {listed(items, 3)}. Mend that line."
        )

    def whole(self, key: str, default: int | None = None) -> int:
        if key not in self and default is None:
            raise ValueError(f"The header has no {key}. Add that line.")
        (value,) = self.numbers(key, 1) or [default or 0]
        if not (value >= 0 and value % 1 == 0):
            raise ValueError(f"The header's '{key}' is {value:g}. Make it a whole number from 0.")
        return int(value)

    def declared(self, own: Declared) -> Declared:
        """Return what a file declares of itself, with whatever the header states in its place."""
        kind = "data reflectance" if "data reflectance gain values" in self else "data"
        size, names = own.size, self.texts("band names")
        wavelengths = self.numbers("wavelength", size) or self.numbers("wavelengths", size)
        return own._replace(
            wavelengths=wavelengths or own.wavelengths,
            unit=self.get("wavelength units", "" if "wavelength" in self else own.unit),
            names=names if len(names) == size else own.names,
            good=self.numbers("bbl", size) or own.good,
            fill=next(iter(self.numbers("data ignore value", 1)), own.fill),
            gains=self.numbers(f"{kind} gain values", size) or own.gains,
            offsets=self.numbers(f"{kind} offset values", size) or own.offsets,
            divisor=next(iter(self.numbers("reflectance scale factor", 1)), 1.0),
        )


def header_beside(data: Path) -> Path | None:
    """Prefer the header that repeats the data file's whole name."""
    siblings = {path.name.lower(): path for path in data.parent.iterdir()}
    return siblings.get(f"{data.name}.hdr".lower()) or siblings.get(f"{data.stem}.hdr".lower())
