"""Every link in the manual leads somewhere, and every page can be reached."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "checkpoints/README.md", *MANUAL]


def parsed(page):
    html = MarkdownIt("commonmark").enable("table").render(page.read_text("utf-8"))
    return BeautifulSoup(html, "html.parser")


def anchors(page):
    """The page's headings, spelt as GitHub spells them in a link."""
    headings = parsed(page).find_all(re.compile(r"^h\d$"))
    return {re.sub(r"[^\w\- ]", "", h.get_text().lower()).replace(" ", "-") for h in headings}


def links(page):
    """The file and the anchor of each link or picture that stays within the project."""
    for tag in parsed(page).select("a[href], img[src]"):
        address = urlsplit(tag.get("href") or tag["src"])
        if not address.scheme:
            file = (page.parent / address.path).resolve() if address.path else page
            yield file, address.fragment


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_pages_that_the_code_names_exist():
    files = [
        file
        for pattern in ("src/**/*.py", "benchmarks/*.py", "conf/**/*.yaml", "notebooks/*.ipynb")
        for file in ROOT.glob(pattern)
    ]
    named = {name for f in files for name in re.findall(r"docs/[\w/-]+\.md", f.read_text("utf-8"))}
    assert named
    assert not [name for name in named if not (ROOT / name).exists()]


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert not [page for page in MANUAL if page not in listed]
