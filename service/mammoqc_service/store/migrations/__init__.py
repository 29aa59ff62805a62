"""Bring the database up to date. Every role does so as it starts, one at a time."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError

from mammoqc.errors import MammoqcError
from mammoqc_service.errors import Unavailable
from mammoqc_service.store.database import Database


def migrate(database: Database, revision: str = "head") -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    try:
        with database.starting(), database.write(slow=True) as tx:
            current = MigrationContext.configure(tx.connection).get_current_revision()
            if current is not None and current not in known:
                raise MammoqcError(
                    f"the database (schema {current}) was written by a newer mammoqc. "
                    "Upgrade mammoqc, or restore the backup made before the upgrade."
                )
            config.attributes["connection"] = tx.connection
            command.upgrade(config, revision)
    except (Unavailable, DBAPIError, OSError) as error:
        cause = error.__cause__ or error
        reason = str(getattr(cause, "orig", cause)).splitlines()[0]
        raise MammoqcError(
            f"cannot open the database: {reason}. Check MAMMOQC_DATABASE_URL and MAMMOQC_DATA_DIR."
        ) from None
