"""The folder that an evaluation or a study writes. It holds patient data, so it is private."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from mammoqc.errors import MammoqcError
from mammoqc.files import REPORT_NOTICE
from mammoqc.storage import whole
from mammoqc_training.cache import Cache
from mammoqc_training.evaluation.records import FORMAT_VERSION, Record, Run

RUN, RESULTS = "run.json", "results.jsonl"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def claim(cls, path: Path) -> Self:
        """Take a new or empty folder, or one that an earlier run has left."""
        folder = cls(path)
        if (path / REPORT_NOTICE).is_file():
            return folder
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise MammoqcError(f"{path} exists already, and is no report. Choose another place.")
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.write(
                REPORT_NOTICE, "This folder holds pictures of patients, file names and UIDs.\n"
            )
        except OSError as error:
            raise MammoqcError(f"cannot write to {path}: {error.strerror}") from None
        return folder

    @contextmanager
    def cache(self, kept: Path | None) -> Iterator[Cache]:
        """The user's cache, or one of our own that goes once the work has succeeded."""
        cache = Cache(kept or self.path / ".cache")
        yield cache
        if kept is None:
            shutil.rmtree(cache.folder)

    def write(self, name: str, content: str | bytes) -> None:
        with whole(self.path / name) as partial:
            partial.touch(mode=0o600)
            partial.write_bytes(content.encode() if isinstance(content, str) else content)

    def store(self, run: Run, records: Sequence[Record]) -> None:
        current = {self.path / picture_name(record) for record in records}
        for picture in set(self.path.glob("pictures/*.jpg")) - current:  # of an earlier run
            picture.unlink()
        self.write(RESULTS, "".join(f"{record.model_dump_json()}\n" for record in records))
        self.write(RUN, run.model_dump_json(indent=1) + "\n")

    def load(self) -> tuple[Run, list[Record]]:
        try:
            run = Run.model_validate_json((self.path / RUN).read_bytes())
            if run.format_version > FORMAT_VERSION:
                raise MammoqcError(f"{self.path} was written by a newer mammoqc. Upgrade it.")
            return run, self._records()
        except OSError as error:
            raise MammoqcError(f"{self.path} holds no evaluation: {error.strerror}") from None
        except ValidationError:
            raise MammoqcError(f"{self.path / RUN} is damaged") from None

    def _records(self) -> list[Record]:
        records = []
        for line, text in enumerate((self.path / RESULTS).read_bytes().splitlines(), 1):
            try:
                records.append(Record.model_validate_json(text))
            except ValidationError:
                raise MammoqcError(f"{self.path / RESULTS}, line {line}, is damaged") from None
        return records


def picture_name(record: Record) -> str:
    return f"pictures/{hashlib.sha256(record.path.encode()).hexdigest()[:24]}.jpg"
