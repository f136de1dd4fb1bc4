"""The ``cnae`` command. Its options and its output files are public, and this code is not."""
