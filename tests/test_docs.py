import re

import pytest
from mrjob.conf import load_opts_from_mrjob_conf

from mr_canopy.execution.mrjob_hooks import RUNNER_NAMES, runner_class
from tests.docs import run_examples
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    ("page", "shows"),
    [
        ("README.md", "Canopies:       5"),
        ("docs/canopies.md", "classic"),
        ("docs/commands.md", "stands out"),
        ("docs/texts.md", "planet"),
        ("docs/places.md", "Lautoka"),
        ("docs/tables.md", "Of which new"),
        ("docs/duplicates.md", "Dropped"),
        ("docs/python.md", "5 canopies"),
        ("docs/jobs.md", "0\t7\n1\t3\n"),
        ("docs/thresholds.md", "Recommended"),
        ("docs/mahout.md", "Top Terms"),
    ],
)
def test_the_examples_run(tmp_path, page, shows):
    assert shows in run_examples(ROOT / page, tmp_path)


@pytest.mark.parametrize(
    ("page", "shows"),
    [
        ("front.md", "Canopies:       5"),
        ("commands.md", "planet"),
        ("thresholds.md", "Recommended"),
        ("mahout.md", "Top Terms"),
    ],
)
def test_the_examples_of_the_first_release_still_run(tmp_path, page, shows):
    assert shows in run_examples(ROOT / "tests" / "data" / "release-1" / page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert section in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]


def test_the_sample_config_sets_real_options():
    for alias in RUNNER_NAMES:
        [(_, options)] = load_opts_from_mrjob_conf(alias, str(ROOT / "mrjob.conf"))
        assert options.keys() <= runner_class(alias).OPT_NAMES
