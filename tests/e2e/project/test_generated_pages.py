"""The pages that `make docs` writes."""

import pytest
from harness import BUILD, ROOT, run


@pytest.mark.parametrize("page", ["schema", "commands", "columns"])
def test_a_generated_page_is_current(page):
    generated = run(BUILD / "tools" / f"describe_{page}").stdout
    assert (ROOT / f"docs/{page}.md").read_text() == generated, "run `make docs`"
