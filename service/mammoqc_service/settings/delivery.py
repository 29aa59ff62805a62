"""The settings of studies and delivery."""

import base64
import re
import ssl
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import Field, FilePath, PlainValidator, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode

from mammoqc_service.settings.kinds import Commas, Days, Seconds

PACS, STOW = "pacs", "stow"  # the names of the two archives among the destinations
DicomKind = Literal["report", "key_object", "capture"]
EventKind = Literal["image", "study"]
_SHORTEST_KEY = 20  # bytes


@dataclass(frozen=True)
class Peer:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([!-\[\]-~][ -\[\]-~]{0,15})@\[?([\w.:-]+?)\]?:(\d+)", text.strip())
        if not found or not 0 < int(found[3]) < 1 << 16:
            raise ValueError("give AE@host:port, with a title of at most 16 characters")
        return cls(found[1], found[2], int(found[3]))


@dataclass(frozen=True)
class Endpoint:
    url: SplitResult = field(repr=False)  # it can hold a password or a key
    name: str = "webhook"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(?:([\w-]{1,32})=)?(https?://[!-~]+)", text.strip(), re.ASCII)
        try:
            if found and (url := urlsplit(found[2])).hostname and url.port != 0:
                return cls(url, found[1] or cls.name)
        except ValueError:  # its text can quote the URL
            pass
        raise ValueError("give a URL that starts with http:// or https://")


def _signing_key(text: str) -> bytes:
    encoded = text.removeprefix("whsec_")
    key = base64.b64decode(encoded + "==") if encoded != text else text.encode()
    if len(key) < _SHORTEST_KEY:
        raise ValueError(f"a secret needs at least {_SHORTEST_KEY} bytes")
    return key


_Endpoint = Annotated[Endpoint, PlainValidator(Endpoint.parse)]
_Key = Annotated[bytes, PlainValidator(_signing_key)]


class DeliverySettings(BaseSettings):
    study_quiet_seconds: Annotated[float, Field(ge=0, le=86400)] = 120
    room_clear_seconds: Seconds = 300

    pacs: Annotated[Annotated[Peer, PlainValidator(Peer.parse)] | None, NoDecode] = None
    pacs_tls: bool = False
    stow_url: Annotated[_Endpoint | None, NoDecode] = None
    stow_token: SecretStr | None = None
    pacs_send: Literal["faults", "flagged", "all"] = "faults"
    pacs_objects: Annotated[tuple[DicomKind, ...], NoDecode, Commas] = (
        "report",
        "key_object",
        "capture",
    )

    webhooks: Annotated[tuple[_Endpoint, ...], NoDecode, Commas] = ()
    webhook_secret: Annotated[tuple[_Key, ...], NoDecode, Commas, Field(repr=False)] = ()
    webhook_events: Annotated[tuple[EventKind, ...], NoDecode, Commas] = ("image", "study")

    deliver_backfill: bool = False
    deliver_uploads: bool = False
    deliver_max_age_days: Days | None = None
    delivery_timeout_seconds: Seconds = 30
    delivery_max_wait_seconds: Seconds = 300
    delivery_tls_ca: FilePath | None = None
    delivery_tls_cert: FilePath | None = None
    delivery_tls_key: FilePath | None = None
    keep_deliveries_days: Annotated[Days, Field(gt=0)] = 30

    @property
    def archives(self) -> list[str]:
        return [name for name, given in ((PACS, self.pacs), (STOW, self.stow_url)) if given]

    @property
    def destinations(self) -> list[str]:
        return [*self.archives, *(webhook.name for webhook in self.webhooks)]

    def delivery_tls(self) -> ssl.SSLContext:
        """Checks the destination's certificate and name."""
        context = ssl.create_default_context(cafile=self.delivery_tls_ca)
        if self.delivery_tls_cert:
            context.load_cert_chain(self.delivery_tls_cert, self.delivery_tls_key, password="")
        return context

    @field_validator("stow_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not re.fullmatch(r"\s*[!-~]+\s*", token.get_secret_value()):
            raise ValueError("give the token alone, without the word Bearer")
        return token

    @model_validator(mode="after")
    def _deliverable(self) -> Self:
        names = [PACS, STOW, *(webhook.name for webhook in self.webhooks)]
        if len(set(names)) < len(names):
            raise ValueError(
                "MAMMOQC_WEBHOOKS: give each a name of its own, as NAME=URL, but not pacs or stow"
            )
        if self.webhooks and not self.webhook_secret:
            raise ValueError("MAMMOQC_WEBHOOKS needs MAMMOQC_WEBHOOK_SECRET")
        if bool(self.delivery_tls_cert) != bool(self.delivery_tls_key):
            raise ValueError("MAMMOQC_DELIVERY_TLS_CERT and MAMMOQC_DELIVERY_TLS_KEY go together")
        if self.delivery_tls_ca or self.delivery_tls_cert:
            try:
                self.delivery_tls()
            except OSError:
                raise ValueError(
                    "MAMMOQC_DELIVERY_TLS_CA, _CERT and _KEY must be PEM files, "
                    "and the key must match and have no password"
                ) from None
        return self
