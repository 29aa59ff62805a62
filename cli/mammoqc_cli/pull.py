"""`mammoqc pull`."""

from typer import Typer

commands = Typer()
