"""The docs' examples work, their links lead somewhere, and they name every flag."""

import re

import pytest
from examples import PAGES, blocks, run_script, script_of
from harness import COMMANDS, LEGACY_COMMANDS, pare


# Blocks marked `console` install, build or benchmark, and are not run.
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    run_script(script_of(page), page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - set(LEGACY_COMMANDS)))
def test_every_flag_is_documented(command):
    documented = set(re.findall(r"--[a-z0-9-]+", "".join(page.read_text() for page in PAGES)))
    offered = set(re.findall(r"^  (--[a-z0-9-]+)", pare(command, "--help").stdout, re.MULTILINE))
    assert offered
    assert offered - documented == set()
