name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# A runner is promised 14 GB of disk. An environment with torch's CUDA build takes about 6 GB, and
# its downloads 3 GB more. So a job holds one such environment at a time, and pip keeps no cache.
env:
  PIP_NO_CACHE_DIR: "1"
  # An optional repository variable: PyTorch's CPU index saves most of that.
  TORCH_INDEX: ${{ vars.TORCH_INDEX }}

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: read
    env:
      CHROMIUM: google-chrome
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: echo "CNAE_DATA_DIR=$RUNNER_TEMP/data" >> "$GITHUB_ENV"
      - run: make data
      - run: make lint
      - run: make test
      - name: Ask for the site's address, to which downloaded chapters link
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if url=$(gh api "repos/$GITHUB_REPOSITORY/pages" --jq .html_url); then
            echo "SITE_URL=$url" >> "$GITHUB_ENV"
          fi
      - run: make book check-site
      - run: rm -r .venv && .ci/check-install
      - uses: actions/upload-artifact@v7
        with:
          name: launch
          path: _build/launch
          include-hidden-files: true
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  lowest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make check-lowest

  # The Binder and Colab buttons lead to the branch that this job replaces.
  chapters:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-latest
    concurrency: chapters
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: launch
          path: _build/launch
      - run: gh auth setup-git && .ci/push-chapters "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}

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
        uses: actions/deploy-pages@v5
