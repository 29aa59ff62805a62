"""One of several parts of an audit, which need not know of each other."""

import os
import re
import zlib
from dataclasses import dataclass
from typing import Self

from mammoqc.errors import MammoqcError

MOST_SHARDS = 512  # a merge has all their journals open


@dataclass(frozen=True, order=True)
class Shard:
    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        """Shard 0 is shard N, so a scheduler may count from 0 or from 1."""
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        number, count = map(int, found.groups()) if found else (0, 0)
        if not (1 <= count <= MOST_SHARDS and number <= count):
            raise MammoqcError(
                f"--shard takes K/N, such as 3/8. K is at most N, and N at most {MOST_SHARDS}."
            )
        return cls(number or count, count)

    def has(self, name: str) -> bool:
        """By the name alone, so that a new file moves no other to another shard."""
        return zlib.crc32(os.fsencode(name)) % self.count == self.number - 1

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"
