"""Keeping other people's text from acting as anything but text."""

import re


def printable(text: str) -> str:
    """Escape control characters and undecodable bytes, which a terminal would obey or choke on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """Put a quote before what a spreadsheet would run as a formula.

    In much of Europe it also begins a cell after each semicolon.
    """
    return re.sub(r"^(?=[=+\-@\t\r])|(?<=;)(?=[=+\-@])", "'", text)
