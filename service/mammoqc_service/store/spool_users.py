"""Noticing that a copy of this database uses the same spool, as when a backup is tried out.

Each would take the other's new files for files without a row. So a database signs the spool every
minute, with a random token that it stores first. A token that it never stored is a copy's.
"""

import uuid
from datetime import datetime

from mammoqc_service.spool import put_marker
from mammoqc_service.store import locks, properties
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.storage import Storage

SIGN_SECONDS = 60
TOKENS = "spool_tokens"  # a property, newest last
_ON_THEIR_WAY = 32  # tokens that other processes have stored, and may not have put in the spool yet
_TEXT = "Shows which copy of a mammoqc database uses this spool.\n"


def sign(storage: Storage) -> None:
    if storage.has_own_spool:
        return
    storage.check_spool()
    signed, token = _signatures(storage), uuid.uuid4().hex[:12]
    with storage.database.write_concurrently(locks.SPOOL_TOKENS) as tx:
        known = _tokens(tx)
        kept = [old for old in known if old in signed or old in known[-_ON_THEIR_WAY:]]
        properties.put(tx, TOKENS, " ".join([*kept, token]))
    put_marker(storage.spool, _key(storage, token), _TEXT)
    storage.delete_files(_key(storage, old) for old in known if old in signed)


def last_use_by_a_copy(storage: Storage) -> datetime | None:
    return max(_signatures_of_copies(storage).values(), default=None)


def forget_copies(storage: Storage) -> None:
    """One that still runs is noticed again within a minute."""
    storage.delete_files(_key(storage, token) for token in _signatures_of_copies(storage))


def _signatures_of_copies(storage: Storage) -> dict[str, datetime]:
    if storage.has_own_spool:
        return {}
    signed = _signatures(storage)  # first, so that each of our own is among the tokens
    with storage.database.read() as tx:
        known = _tokens(tx)
    return {token: moment for token, moment in signed.items() if token not in known}


def _signatures(storage: Storage) -> dict[str, datetime]:
    listed = storage.spool.listing(f"{storage.name}.user.")
    return {key.split(".")[2]: moment for key, moment in listed}


def _tokens(tx: Transaction) -> list[str]:
    return (properties.get(tx, TOKENS) or "").split()


def _key(storage: Storage, token: str) -> str:
    return f"{storage.name}.user.{token}.marker"
