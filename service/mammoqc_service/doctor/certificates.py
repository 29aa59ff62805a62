"""The certificates in the settings: whether they load, and how long they last."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from cryptography import x509

from mammoqc.errors import MammoqcError
from mammoqc_service.doctor.findings import Caution, Trial
from mammoqc_service.runtime.network import tls_context
from mammoqc_service.settings import Settings, variable

_NOTICE = timedelta(days=30)


def trials(settings: Settings) -> Iterator[tuple[str, Trial]]:
    for link, authority in (("HTTP", "client_ca"), ("DICOM", "client_ca"), ("delivery", "ca")):
        cert, key, ca = (f"{link.lower()}_tls_{part}" for part in ("cert", "key", authority))
        if getattr(settings, cert):
            yield f"{link} certificate", partial(_try_own, settings, cert, key)
        if getattr(settings, ca):
            yield f"{link} authority", partial(_try_authorities, settings, ca)


def _try_own(settings: Settings, name: str, key: str) -> str:
    """A chain ends with the first of its certificates that ends."""
    tls_context(getattr(settings, name), getattr(settings, key), None)
    return _require_valid(min(_read(settings, name), key=_end), name)


def _try_authorities(settings: Settings, name: str) -> str:
    """A list of authorities often holds old ones, so only the one that ends last is judged."""
    return _require_valid(max(_read(settings, name), key=_end), name)


def _read(settings: Settings, name: str) -> list[x509.Certificate]:
    file: Path = getattr(settings, name)
    try:
        return x509.load_pem_x509_certificates(file.read_bytes())
    except ValueError:
        raise MammoqcError(f"{variable(name)} must name a PEM file of certificates.") from None


def _end(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_after_utc


def _require_valid(certificate: x509.Certificate, name: str) -> str:
    now, start, end = datetime.now(UTC), certificate.not_valid_before_utc, _end(certificate)
    mend = f"Renew the file in {variable(name)}, and restart the service."
    if now < start:
        raise MammoqcError(f"it is not valid before {start:%Y-%m-%d %H:%M} UTC. Check the clock.")
    if end < now:
        raise MammoqcError(f"it expired on {end:%Y-%m-%d}. {mend}")
    if end < now + _NOTICE:
        raise Caution(f"it expires on {end:%Y-%m-%d}. {mend}")
    return f"It is valid until {end:%Y-%m-%d}."
