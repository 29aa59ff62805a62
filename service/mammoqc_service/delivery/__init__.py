"""Sending results to archives and webhooks, through one outbox. See docs/reference/pacs.md."""
