"""The settings of the review page."""

from typing import Annotated

from pydantic import Field, StringConstraints
from pydantic_settings import BaseSettings

HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class ReviewSettings(BaseSettings):
    review_sample_share: Annotated[float, Field(ge=0, le=1)] = 0.005
    """The share of passed images that is drawn for a spot check. The API's value holds for all
    workers, from the time when the API starts."""
    proxy_user_header: HeaderName = "X-Forwarded-User"
    """The header in which the holder of a `proxy` token names the user."""
