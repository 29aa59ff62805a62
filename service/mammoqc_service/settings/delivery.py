"""The settings of studies and delivery."""

from pydantic_settings import BaseSettings


class DeliverySettings(BaseSettings):
    pass
