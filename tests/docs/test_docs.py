import re

from history_writer.messages import Reason
from history_writer.tables.schema import BUILT_IN
from tests.docs.reference import pages
from tests.harness.process import CHECKOUT

DOCS = CHECKOUT / "docs"


def test_the_reference_tables_are_current():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make generate`"


def test_every_reason_and_column_is_documented():
    text = (DOCS / "tables.md").read_text(encoding="utf-8")
    columns = [column.name for table in BUILT_IN.values() for column in table.columns]
    assert [name for name in (*Reason, *columns) if f"`{name}`" not in text] == []


def test_the_readme_lists_every_page_and_links_lead_somewhere():
    readme = CHECKOUT / "README.md"
    manual = sorted(DOCS.glob("*.md"))
    assert [page.name for page in manual if f"docs/{page.name}" not in readme.read_text()] == []
    for page in (readme, *manual):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
