"""Bring the database up to date. Every role does so as it starts, one at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError

from mammoqc.errors import MammoqcError
from mammoqc_service.errors import Unavailable
from mammoqc_service.store.database import Database, Transaction


def migrate(database: Database, revision: str = "head") -> None:
    with opening_errors(), database.starting(), database.write(slow=True) as tx:
        stored_schema(tx)
        config = _config()
        config.attributes["connection"] = tx.connection
        command.upgrade(config, revision)


def stored_schema(tx: Transaction) -> str | None:
    """None for an empty database. A schema that this version does not know is refused."""
    known = {script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()}
    current = MigrationContext.configure(tx.connection).get_current_revision()
    if current is not None and current not in known:
        raise MammoqcError(
            f"the database (schema {current}) was written by a newer mammoqc. "
            "Upgrade mammoqc, or restore the backup made before the upgrade."
        )
    return current


def newest_schema() -> str:
    return str(ScriptDirectory.from_config(_config()).get_current_head())


@contextmanager
def opening_errors() -> Iterator[None]:
    try:
        yield
    except (Unavailable, DBAPIError, OSError) as error:
        cause = error.__cause__ or error
        reason = str(getattr(cause, "orig", cause)).splitlines()[0]
        raise MammoqcError(
            f"cannot open the database: {reason}. Check MAMMOQC_DATABASE_URL and MAMMOQC_DATA_DIR."
        ) from None


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
