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
    """A study is complete when no image has come for this long."""
    room_clear_seconds: Seconds = 300
    """A room page clears itself this long after its last image."""

    pacs: Annotated[Annotated[Peer, PlainValidator(Peer.parse)] | None, NoDecode] = None
    """The PACS that gets results by C-STORE, as `AE@HOST:PORT`."""
    pacs_tls: bool = False
    """Whether to use TLS with that PACS."""
    stow_url: Annotated[_Endpoint | None, NoDecode] = None
    """The root of a DICOMweb service that gets results by STOW-RS. `USER:PASSWORD@` in the URL is
    sent as basic authentication. No redirect is followed, and no proxy is used."""
    stow_token: SecretStr | None = None
    """A bearer token for that service."""
    pacs_send: Literal["faults", "flagged", "all"] = "faults"
    """Which studies an archive gets objects for."""
    pacs_objects: Annotated[tuple[DicomKind, ...], NoDecode, Commas] = (
        "report",
        "key_object",
        "capture",
    )
    """Which objects an archive gets."""

    webhooks: Annotated[tuple[_Endpoint, ...], NoDecode, Commas] = ()
    """One URL, which gets the name `webhook`, or several as `NAME=URL,NAME=URL`. Events wait under
    the name, so you can correct a URL without losing them. `USER:PASSWORD@` in a URL is sent as
    basic authentication."""
    webhook_secret: Annotated[tuple[_Key, ...], NoDecode, Commas, Field(repr=False)] = ()
    """One or more secrets that sign each event, of at least 20 bytes each. Webhooks need one."""
    webhook_events: Annotated[tuple[EventKind, ...], NoDecode, Commas] = ("image", "study")
    """Which events webhooks get."""

    deliver_backfill: bool = False
    """Whether the results of a backfill are delivered too."""
    deliver_uploads: bool = False
    """Whether archives also get the results of images that came by `POST /v1/images`."""
    deliver_max_age_days: Days | None = None
    """A study whose date is older than this, plus one day, is not delivered. If unset, the limit is
    30 days for archives, and webhooks have none."""
    delivery_timeout_seconds: Seconds = 30
    """An attempt to deliver is cut off after this time."""
    delivery_max_wait_seconds: Seconds = 300
    """The longest wait before a destination that is down is tried again."""
    delivery_tls_ca: FilePath | None = None
    """A PEM file of the authorities that may sign a destination's certificate. If unset, the
    system's authorities are used. The certificate's name is always checked."""
    delivery_tls_cert: FilePath | None = None
    """A client certificate, which is shown to any destination that asks for one."""
    delivery_tls_key: FilePath | None = None
    """The key of that certificate, without a password."""
    keep_deliveries_days: Annotated[Days, Field(gt=0)] = 30
    """How long an item may wait for delivery, and how long a delivered event stays listed. A
    delivered object stays listed as long as its study."""
    keep_reported_days: Days = 30
    """How long a flagged image that was reported to an archive keeps its patient's details, so that
    a dismissal can be reported too. It has no effect if `KEEP_SCORED_DAYS` is 0."""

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
