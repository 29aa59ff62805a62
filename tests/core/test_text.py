import pytest

from mammoqc.text import spreadsheet_text


@pytest.mark.parametrize(
    ("text", "safe"),
    [("=1+1", "'=1+1"), ("a;=1+1;@b", "a;'=1+1;'@b"), ("North; van 2-b", "North; van 2-b")],
)
def test_no_cell_begins_a_formula_whichever_separator_is_assumed(text, safe):
    assert spreadsheet_text(text) == safe
