"""Every setting of the service. Each is read from the variable MAMMOQC_<NAME>.

The text under each field is its entry in docs/reference/settings.md. After a change, run
`python scripts/docs/tables.py`.
"""

import difflib
import os
from collections.abc import Sequence
from functools import cached_property
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any, Self

from pydantic import ValidationError, model_validator
from pydantic_settings import SettingsConfigDict, SettingsError

from mammoqc.checks.rules import Rules, read_rules
from mammoqc.errors import MammoqcError
from mammoqc_service.settings.delivery import DeliverySettings
from mammoqc_service.settings.drift import DriftSettings
from mammoqc_service.settings.limits import FaultSettings, LimitSettings
from mammoqc_service.settings.network import AccessSettings, NetworkSettings
from mammoqc_service.settings.review import ReviewSettings
from mammoqc_service.settings.scoring import ScoringSettings
from mammoqc_service.settings.storage import RetentionSettings, StorageSettings

MB = 1 << 20


class Settings(
    StorageSettings,
    ScoringSettings,
    NetworkSettings,
    AccessSettings,
    DeliverySettings,
    ReviewSettings,
    DriftSettings,
    RetentionSettings,
    LimitSettings,
    FaultSettings,
):
    model_config = SettingsConfigDict(env_prefix="MAMMOQC_", env_ignore_empty=True, frozen=True)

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
