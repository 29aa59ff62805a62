"""Named API tokens and what each may do."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

Scope = Literal["submit", "read", "review", "room", "own", "people", "lead", "metrics", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
PROXY = "proxy"  # allows nothing itself: its holder signs people in, and names them in a header
_IMPLIED: dict[str, tuple[Scope, ...]] = {
    "read": ("metrics",),
    "review": ("read", "metrics"),
    "people": ("read", "metrics"),
    "lead": ("people", "review", "read", "metrics"),
    "admin": SCOPES,
}
_NAME = re.compile(r"[\w.@-]{1,64}", re.ASCII)
_ENTRY = re.compile(rf"(?P<name>{_NAME.pattern}):(?P<scopes>[^:]+):(?P<secret>[!-~]+)", re.ASCII)
_DIGEST = re.compile(r"sha256=([0-9a-f]{64})")
_SHORTEST_SECRET = 20


@dataclass(frozen=True)
class Token:
    name: str
    scopes: frozenset[str]
    digest: str = field(repr=False)

    @classmethod
    def parse(cls, entry: str) -> Self:
        """Read `NAME:SCOPE+SCOPE:SECRET`, where the secret may be given as `sha256=HEX`."""
        if not (parts := _ENTRY.fullmatch(entry)):
            raise ValueError("a token is NAME:SCOPE+SCOPE:SECRET, as `mammoqc token` prints it")
        scopes, secret = set(parts["scopes"].split("+")), parts["secret"]
        if not scopes <= {*SCOPES, PROXY}:
            raise ValueError(f"the scopes are {', '.join(SCOPES)} and {PROXY}")
        scopes.update(*(_IMPLIED.get(scope, ()) for scope in scopes.copy()))
        if hashed := _DIGEST.fullmatch(secret):
            return cls(parts["name"], frozenset(scopes), hashed[1])
        if secret.startswith("sha256="):
            raise ValueError("a hashed secret is sha256= and 64 hexadecimal digits")
        if len(secret) < _SHORTEST_SECRET:
            raise ValueError(f"a secret needs at least {_SHORTEST_SECRET} characters")
        return cls(parts["name"], frozenset(scopes), _digest(secret))


# Whoever calls on loopback while no token is set.
LOCAL = Token("local", frozenset(SCOPES), "")


def identify(secret: str, tokens: Iterable[Token]) -> Token | None:
    digest = _digest(secret)
    return next((token for token in tokens if hmac.compare_digest(token.digest, digest)), None)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(
            "a name has 1 to 64 letters (a to z), digits and the signs . _ @ -, and no space. "
            "An example is ann.lee"
        )


def issue(name: str, scopes: Iterable[str]) -> tuple[str, str]:
    """A new secret, and the entry for the settings, which holds only its hash."""
    check_name(name)
    secret = f"mqc_{secrets.token_urlsafe(32)}"
    entry = f"{name}:{'+'.join(scopes)}:sha256={_digest(secret)}"
    Token.parse(entry)
    return secret, entry


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
