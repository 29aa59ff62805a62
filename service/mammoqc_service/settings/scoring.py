"""The settings of the model and the workers."""

from pathlib import Path
from typing import Literal

from pydantic import FilePath
from pydantic_settings import BaseSettings

from mammoqc_service.settings.kinds import Count, SiteKey, Titles


class ScoringSettings(BaseSettings):
    model: Path | None = None
    """The folder of a model bundle. If unset, the starter model is used."""
    rules: FilePath | None = None
    """A TOML file of the site's own limits and grades. Give every role the same file."""
    provider: Literal["cpu", "cuda"] = "cpu"
    """What runs the networks. If `cuda` cannot be used, the worker does not start."""
    workers: Count = 1
    """How many workers `serve` starts. They divide the cores among them."""
    decoders: Count | None = None
    """How many decoder processes each worker has. If unset, one for each of its cores, and at
    least 2."""
    threads: Count | None = None
    """How many images each worker scores at once on a CPU. If unset, one for each of its cores."""
    batch_size: Count = 4
    """The most images in one batch on a GPU. A worker claims at least this many, in addition to
    those that it is decoding."""
    sites: dict[SiteKey, str] = {}
    """A JSON object that gives sites their names, by device, institution, AE title or token."""
    bulk_aes: Titles = ()
    """Calling AE titles whose images are a backfill. They are scored after all others."""
