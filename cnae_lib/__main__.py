"""Run the ``cnae`` command as ``python -m cnae_lib``."""

import sys

from cnae_lib.app.cli import main

if __name__ == "__main__":
    sys.exit(main())
