name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    env:
      CHROMIUM: google-chrome
      # An optional repository variable: PyTorch's CPU index saves several GB of downloads.
      TORCH_INDEX: ${{ vars.TORCH_INDEX }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: echo "CNAE_DATA_DIR=$RUNNER_TEMP/data" >> "$GITHUB_ENV"
      - run: make data
      - run: make lint
      - run: make test
      - run: make book check-site
      - run: make check-install
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
