"""Each figure of the scorecard must stand in the linked section, in the row that it names."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cache
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup

from cnae_book import scorecard

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
ENTRIES = [entry for paper in scorecard.PAPERS for entry in scorecard.entries(paper)]
NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?(?:e-?\d+)?"


@cache
def rows_in(link):
    """Map each row's label to its "mean ± spread" entries, in a section up to the next heading."""
    name, anchor = link.split("#")
    inside, tables = False, []
    for cell in nbformat.read(NOTEBOOKS / name, as_version=4).cells:
        if cell.cell_type == "markdown":
            for heading in re.findall(r"^#+ (.*)", cell.source, re.MULTILINE):
                inside = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") == anchor
        elif inside:
            tables += [output.get("data", {}).get("text/html", "") for output in cell.outputs]
    rows = defaultdict(list)
    for row in BeautifulSoup(" ".join(tables), "html.parser").select("tbody tr"):
        rows[row.select("th")[-1].text] += re.findall(f"({NUMBER}) ± ({NUMBER})", row.text)
    return rows


def shows(text, value):
    text = text.replace(",", "")
    return abs(float(text) - value) <= 0.501 * 10.0 ** Decimal(text).as_tuple().exponent


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.result)
def test_each_set_up_named_is_the_row_of_that_name_in_the_linked_table(entry):
    for trials in (entry.finding.trials, *entry.finding.others):
        pairs = rows_in(entry.link)[trials.name]
        assert any(shows(mean, trials.mean()) and shows(sd, trials.std()) for mean, sd in pairs), (
            trials.name,
            pairs,
        )
