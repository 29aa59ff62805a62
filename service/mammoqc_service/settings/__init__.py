"""Every setting of the service. Each is read from the variable MAMMOQC_<NAME>."""

import difflib
import os
from collections.abc import Sequence
from functools import cached_property
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from mammoqc.checks.rules import Rules, read_rules
from mammoqc.errors import MammoqcError
from mammoqc_service.settings.delivery import DeliverySettings
from mammoqc_service.settings.drift import DriftSettings
from mammoqc_service.settings.kinds import (
    Count,
    Days,
    Networks,
    Port,
    Seconds,
    SiteKey,
    Title,
    Titles,
    Tokens,
)
from mammoqc_service.settings.review import ReviewSettings

MB = 1 << 20


class Settings(DeliverySettings, ReviewSettings, DriftSettings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MAMMOQC_", env_ignore_empty=True, frozen=True)

    # Storage
    data_dir: Path = Path("mammoqc-data")
    database_url: SecretStr | None = None
    spool: str | None = None
    s3_endpoint_url: str | None = None
    redis_url: SecretStr | None = None

    # Scoring
    model: Path | None = None
    rules: FilePath | None = None
    provider: Literal["cpu", "cuda"] = "cpu"
    workers: Count = 1
    decoders: Count | None = None
    threads: Count | None = None
    batch_size: Count = 4
    sites: dict[SiteKey, str] = {}
    bulk_aes: Titles = ()

    # Network
    host: str = "127.0.0.1"
    http_port: Port = 8000
    dicom_port: Port = 11112
    probe_port: Port | None = None
    ae_title: Title = "MAMMOQC"

    # Access
    api_tokens: Tokens = ()
    allowed_aes: Titles = ()
    dicom_allowed_addresses: Networks = ()
    http_allowed_addresses: Networks = ()
    http_tls_cert: FilePath | None = None
    http_tls_key: FilePath | None = None
    http_tls_client_ca: FilePath | None = None
    dicom_tls_cert: FilePath | None = None
    dicom_tls_key: FilePath | None = None
    dicom_tls_client_ca: FilePath | None = None

    # Retention
    keep_scored_days: Days = 1
    keep_failed_days: Days = 7
    keep_previews_days: Days = 90
    keep_results_days: Days = 3650
    keep_audit_days: Days = 3650

    # Limits
    max_image_mb: Count = 2048
    max_backlog: Count = 20_000
    min_free_mb: Annotated[int, Field(ge=0)] = 512
    max_associations: Count = 64
    idle_seconds: Seconds = 120
    max_devices: Count = 200

    # Faults
    max_attempts: Count = 3
    decode_seconds: Seconds = 60
    lease_seconds: Seconds = 20
    stall_seconds: Seconds = 300
    drain_seconds: Seconds = 25

    log_level: Annotated[Literal["debug", "info", "warning"], BeforeValidator(str.lower)] = "info"

    @classmethod
    def load(cls, **options: Any) -> Self:
        """The command's options, where given, over the environment."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:  # its own text would show the values, secrets too
            faults = (
                "".join(f"{variable(str(name))}: " for name in fault["loc"][:1])
                + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()
            )
            raise MammoqcError(f"bad setting. {'; '.join(faults)}") from None
        except SettingsError as error:  # it quotes the field's name first, and no value
            name = variable(str(error).split('"')[1])
            raise MammoqcError(f"bad setting. {name}: not a JSON object") from None

    @cached_property
    def site_rules(self) -> Rules:
        return read_rules(self.rules)

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: SecretStr | None) -> SecretStr | None:
        return _with_scheme(url, "postgresql", "postgres", "postgresql+psycopg", "sqlite")

    @field_validator("redis_url")
    @classmethod
    def _known_broker(cls, url: SecretStr | None) -> SecretStr | None:
        return _with_scheme(url, "redis", "rediss")

    @field_validator("spool")
    @classmethod
    def _known_spool(cls, spool: str | None) -> str | None:
        if spool and "://" in spool and not spool.startswith("s3://"):
            raise ValueError("give a folder or s3://BUCKET/PREFIX")
        return spool

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for port in ("http", "dicom"):
            cert, key, ca = (f"{port}_tls_{part}" for part in ("cert", "key", "client_ca"))
            for given, needed in ((cert, key), (key, cert), (ca, cert)):
                if getattr(self, given) and not getattr(self, needed):
                    raise ValueError(f"{variable(given)} needs {variable(needed)}")
        if self.stall_seconds <= self.decode_seconds:
            raise ValueError("MAMMOQC_STALL_SECONDS must exceed MAMMOQC_DECODE_SECONDS")
        if len({token.digest for token in self.api_tokens}) < len(self.api_tokens):
            raise ValueError("MAMMOQC_API_TOKENS: two tokens have the same secret")
        _ = self.site_rules  # a mistake in the file stops every role as it starts
        return self


def variable(name: str) -> str:
    return f"MAMMOQC_{name.upper()}"


def misspelt() -> dict[str, str]:
    """Variables that are nearly a setting, with the setting that each may mean."""
    given = (name.removeprefix("MAMMOQC_") for name in os.environ if name.startswith("MAMMOQC_"))
    return {
        variable(name): variable(close)
        for name in given
        if name.lower() not in Settings.model_fields
        for close in difflib.get_close_matches(name.lower(), Settings.model_fields, 1, 0.8)
    }


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def admits(networks: Sequence[IPv4Network | IPv6Network], host: str) -> bool:
    """An empty list admits every address."""
    if not networks:
        return True
    address = ip_address(host)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    return any(address in network for network in networks)


def _with_scheme(url: SecretStr | None, *schemes: str) -> SecretStr | None:
    if url and url.get_secret_value().partition("://")[0] not in schemes:
        raise ValueError(f"the URL must start with {' or '.join(f'{s}://' for s in schemes)}")
    return url
