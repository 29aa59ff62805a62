"""The kinds of value that settings take."""

from typing import Annotated

from pydantic import BeforeValidator, Field, IPvAnyNetwork, StringConstraints
from pydantic_settings import NoDecode

from mammoqc_service.settings.tokens import Token


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.replace("\n", ",").split(",") if item.strip()]


def _token(value: object) -> object:
    return Token.parse(value) if isinstance(value, str) else value


Commas = BeforeValidator(_split)
Port = Annotated[int, Field(ge=1, le=65535)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Days = Annotated[float, Field(ge=0, le=36500)]
Title = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -\[\]-~]{1,16}$")]
Titles = Annotated[tuple[Title, ...], NoDecode, Commas]
Networks = Annotated[tuple[IPvAnyNetwork, ...], NoDecode, Commas]
Tokens = Annotated[tuple[Annotated[Token, BeforeValidator(_token)], ...], NoDecode, Commas]
SiteKey = Annotated[str, StringConstraints(pattern=r"^(device|institution|ae|token):.+")]
