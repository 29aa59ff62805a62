"""What is counted, and what the counts can be grouped by."""

from typing import Literal, get_args

Subject = Literal["image", "study"]
Grouping = Literal["operator", "site", "device", "view"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)
