# The conda route: micromamba create -f environment.yml, then make test VENV="$CONDA_PREFIX".
# The book's tools do not resolve together on conda-forge, so pip installs them.
name: cnae
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - pip
  - pip:
      - -c constraints.txt
      - -e .[book,dev]
