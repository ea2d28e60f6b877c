"""Links within the manual, and to it from the code, lead somewhere."""

import re
import subprocess

from tests.harness.paths import ROOT

INDEX = ROOT / "docs/README.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub spells those of headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_resolves():
    found = [(link, page) for page in PAGES for link in links(page)]
    assert any("#" in link for link, _ in found)
    assert [f"{page.relative_to(ROOT)}: {link}" for link, page in found if not resolves(link, page)] == []


def test_every_page_that_the_code_names_exists():
    search = ["git", "grep", "-oE", r"docs/[[:alnum:]_-]+\.md(#[[:alnum:]_-]+)?"]
    found = subprocess.run(search, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    assert [line for line in found if not resolves(line.rpartition(":")[2], ROOT / "README.md")] == []


def test_the_index_has_every_page():
    assert {(INDEX.parent / link).resolve() for link in links(INDEX)} == set(PAGES) - {INDEX}
