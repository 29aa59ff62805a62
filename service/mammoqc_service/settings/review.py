"""The settings of the review page."""

from typing import Annotated

from pydantic import Field, StringConstraints
from pydantic_settings import BaseSettings

HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class ReviewSettings(BaseSettings):
    review_sample_share: Annotated[float, Field(ge=0, le=1)] = 0.005
    proxy_user_header: HeaderName = "X-Forwarded-User"
