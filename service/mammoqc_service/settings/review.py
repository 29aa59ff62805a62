"""The settings of the review page."""

from pydantic_settings import BaseSettings


class ReviewSettings(BaseSettings):
    pass
