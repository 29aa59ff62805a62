"""The examples in the manual, so that tests run what readers copy."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def example(page, containing):
    """The page's one fenced block that holds this text."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if containing in block)
    return block
