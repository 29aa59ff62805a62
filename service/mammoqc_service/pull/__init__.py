"""`mammoqc pull`: fetching a range of dates from a PACS. See docs/reference/backfill.md."""
