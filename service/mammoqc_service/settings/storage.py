"""The settings of where data is kept, and for how long."""

from pathlib import Path

from pydantic import SecretStr, field_validator
from pydantic_settings import BaseSettings

from mammoqc_service.settings.kinds import Days


class StorageSettings(BaseSettings):
    data_dir: Path = Path("mammoqc-data")
    """The folder for the SQLite database and the spool. With S3, it holds files in transit."""
    database_url: SecretStr | None = None
    """`postgresql://USER:PASSWORD@HOST/NAME` or `sqlite:///FILE`. PostgreSQL's own parameters,
    such as `sslmode`, may follow. If unset, the database is SQLite in the data folder."""
    spool: str | None = None
    """Where image files are kept: a folder, or `s3://BUCKET/PREFIX`. If unset, it is `spool` in
    the data folder."""
    s3_endpoint_url: str | None = None
    """The address of an S3 server other than AWS."""
    redis_url: SecretStr | None = None
    """`redis://HOST:PORT/0`. `rediss://` uses TLS, and verifies the certificate unless
    `ssl_cert_reqs` says otherwise. The roles of a cluster need it, and `serve` does not use it."""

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


class RetentionSettings(BaseSettings):
    keep_scored_days: Days = 1
    """How long the file of a scored image is kept after its latest result."""
    keep_failed_days: Days = 7
    """How long the file of a failed image is kept."""
    keep_previews_days: Days = 90
    """How long an image's preview, heat map and reconstruction are kept."""
    keep_results_days: Days = 3650
    """How long an image's results, features and UIDs are kept."""
    keep_audit_days: Days = 3650
    """How long entries of the audit log are kept."""


def _with_scheme(url: SecretStr | None, *schemes: str) -> SecretStr | None:
    if url and url.get_secret_value().partition("://")[0] not in schemes:
        raise ValueError(f"the URL must start with {' or '.join(f'{s}://' for s in schemes)}")
    return url
