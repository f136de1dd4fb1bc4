"""The Dask cluster that the experiments and the command line can share."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the scheduler at `address`, if any. Its workers need this package."""
    if address is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError as error:
        raise ConnectionError("--scheduler needs Dask. Run: pip install '.[cluster]'") from error
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address}. Start one with: dask scheduler"
        ) from error
    with client, parallel_config("dask"):
        yield
