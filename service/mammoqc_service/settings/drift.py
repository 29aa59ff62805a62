"""The settings of drift."""

from pydantic_settings import BaseSettings


class DriftSettings(BaseSettings):
    pass
