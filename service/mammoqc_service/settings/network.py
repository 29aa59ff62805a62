"""The settings of the ports, and of who may call them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, FilePath
from pydantic_settings import BaseSettings

from mammoqc_service.settings.kinds import Networks, Port, Title, Titles, Tokens


class NetworkSettings(BaseSettings):
    host: str = "127.0.0.1"
    """The address on which every port listens. `0.0.0.0` means all addresses."""
    http_port: Port = 8000
    """The port of the web pages, REST, STOW-RS and the metrics."""
    dicom_port: Port = 11112
    """The port of C-STORE and C-ECHO."""
    probe_port: Port | None = None
    """The port on which `listener` and `worker` answer `/healthz` and `/readyz`, in plain HTTP."""
    ae_title: Title = "MAMMOQC"
    """The service's own AE title, both when it is called and when it calls the PACS."""
    log_level: Annotated[Literal["debug", "info", "warning"], BeforeValidator(str.lower)] = "info"
    """`debug` adds a line for every request. `warning` leaves out the lines for each image."""


class AccessSettings(BaseSettings):
    api_tokens: Tokens = ()
    """The tokens that may call the API, each as `mammoqc token` prints it."""
    allowed_aes: Titles = ()
    """The calling AE titles that may send images. If unset, any may."""
    dicom_allowed_addresses: Networks = ()
    """The addresses and networks that may call the DICOM port, such as `10.1.2.3,10.4.0.0/16`.
    If unset, any may."""
    http_allowed_addresses: Networks = ()
    """The addresses and networks that may call the HTTP port. If unset, any may."""
    http_tls_cert: FilePath | None = None
    """A PEM file with a certificate chain. It turns on TLS for the HTTP port."""
    http_tls_key: FilePath | None = None
    """The key of that certificate, without a password."""
    http_tls_client_ca: FilePath | None = None
    """If set, HTTP clients need a certificate from one of the authorities in this file."""
    dicom_tls_cert: FilePath | None = None
    """A PEM file with a certificate chain. It turns on TLS for the DICOM port."""
    dicom_tls_key: FilePath | None = None
    """The key of that certificate, without a password."""
    dicom_tls_client_ca: FilePath | None = None
    """If set, DICOM callers need a certificate from one of the authorities in this file."""
