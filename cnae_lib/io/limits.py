"""Sizes past which input is refused at once, before anything is allocated."""

MAX_COMPONENTS = 50
MAX_BANDS = 100_000
MAX_SAMPLES = 2_000_000_000
MAX_VALUES = 500_000_000_000
# MATLAB and text files are read whole.
MAX_MATLAB_VALUES = 2_000_000_000
MAX_TEXT_BYTES = 1_000_000_000


def check_limit(count: int, limit: int, unit: str, cure: str) -> None:
    if count > limit:
        raise ValueError(f"It declares {count:,} {unit}, and the limit is {limit:,}. {cure}")


def check_shape(height: int, width: int, bands: int) -> None:
    cure = "Check its sizes, or give a part of it."
    check_limit(bands, MAX_BANDS, "bands", cure)
    check_limit(height * width, MAX_SAMPLES, "samples", cure)
    check_limit(height * width * bands, MAX_VALUES, "values", cure)
    if not height * width * bands:
        raise ValueError("It holds no values. Export it again.")
