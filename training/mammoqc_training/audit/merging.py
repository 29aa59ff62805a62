"""From the shards' journals to the tables, the embeddings, the files to keep and the report."""

import glob
import heapq
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from mammoqc.errors import MammoqcError
from mammoqc.progress import say, tracked
from mammoqc_training.audit import copies, findings, report
from mammoqc_training.audit.folder import claim, finished_journals, scratch
from mammoqc_training.audit.journal import Journal, Stored
from mammoqc_training.audit.rows import COLUMNS, valid_text

BATCH = 10_000
# Past this, DuckDB works on disk. Each of its threads needs memory of its own.
_DATABASE: dict[str, Any] = {
    "memory_limit": "1200MB",
    "threads": 2,
    "autoinstall_known_extensions": False,
}


def merge(folders: Sequence[Path], out: Path, policy: str) -> None:
    """The result depends neither on the number of shards nor on how often they were stopped."""
    with finished_journals(folders) as journals:
        count = sum(journal.fact("files") for journal in journals)
        if not count:
            raise MammoqcError("the shards found no files to audit")
        claim(out)
        with (
            scratch(out) as place,
            duckdb.connect(config={**_DATABASE, "temp_directory": str(place / ".spill")}) as db,
        ):
            db.execute("SET enable_progress_bar = false")
            names, sketches = _gather(journals, count, place)
            _view(db, "scored", place / ".scored.parquet")
            say("Looking for copies.")
            findings.group_copies(db, sketches)
            del sketches
            say("Writing the tables and the report.")
            devices = findings.add_findings(db)
            _write_tables(db, policy, names, place)

            def picture(file_index: int) -> bytes | None:
                return next(filter(None, (j.picture(names[file_index]) for j in journals)), None)

            totals = report.totals(db)
            page = report.render(db, totals, devices, policy, picture)
            (place / "index.html").write_text(page, encoding="utf-8")
    say(report.summary(totals, devices))
    say(f"The report is {out / 'index.html'}")


def check_policy(policy: str) -> None:
    """Its syntax only. The measurements' columns are not known before the first result."""
    try:
        duckdb.SQLExpression(policy)
    except duckdb.Error as error:
        raise _bad_policy(error) from None


def _gather(
    journals: Sequence[Journal], count: int, place: Path
) -> tuple[list[bytes], copies.Index]:
    """Write all rows and embeddings in the order of the names. Gives the names and sketches."""
    numbers = sorted({name for journal in journals for name in journal.fact("numbers") or ()})
    schema = pa.schema(COLUMNS | dict.fromkeys(numbers, pa.float64()))
    width = max(journal.fact("features") or 0 for journal in journals)
    blank = np.full(width, np.nan, "<f4").tobytes()
    names: list[bytes] = []
    sketches = copies.Index()
    merged = heapq.merge(*(journal.stored() for journal in journals))
    with (
        (place / "embeddings.npy").open("wb") as embeddings,
        pyarrow.parquet.ParquetWriter(
            place / ".scored.parquet", _table([], 0, schema).schema
        ) as out,
    ):
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, width)}
        np.lib.format.write_array_header_1_0(embeddings, header)
        for batch in _batches(tracked(merged, "Merging", count)):
            out.write_table(_table(batch, len(names), schema))
            for stored in batch:
                sketches.add(len(names), stored.sketch or b"")
                names.append(stored.name)
                features = stored.features or b""
                embeddings.write(features + blank[len(features) :])
    return names, sketches


def _batches(rows: Iterator[Stored]) -> Iterator[list[Stored]]:
    return iter(lambda: list(islice(rows, BATCH)), [])


def _table(batch: list[Stored], start: int, schema: pa.Schema) -> pa.Table:
    lines = io.BytesIO(b"\n".join(stored.row for stored in batch) or b"{}")
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    parsed = pyarrow.json.read_json(lines, parse_options=options).slice(0, len(batch))
    named_patient = pa.array([stored.patient_key for stored in batch], pa.string())
    return pa.table(
        {
            "path": pa.array([valid_text(stored.name) for stored in batch], pa.string()),
            "file_index": np.arange(start, start + len(batch)),
            **{name: parsed[name] for name in schema.names},
            "patient_key": pc.coalesce(named_patient, parsed["patient_key"]),
            "patient_from": pc.if_else(named_patient.is_valid(), "user", parsed["patient_from"]),
            "split": pa.array([stored.split for stored in batch], pa.string()),
            "listed_as": pa.array([stored.listed_as for stored in batch], pa.string()),
        }
    )


def _write_tables(
    db: duckdb.DuckDBPyConnection, policy: str, names: list[bytes], place: Path
) -> None:
    whole = db.sql("SELECT scored.*, findings.* FROM scored POSITIONAL JOIN findings")
    try:
        decided = whole.select("*", duckdb.SQLExpression(f"({policy}\n) IS TRUE").alias("keep"))
        decided.to_parquet(
            str(place / "results.parquet"), compression="zstd", row_group_size=30_000
        )
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        raise _bad_policy(error) from None
    results = _view(db, "results", place / "results.parquet")

    # The same as `spreadsheet_text`, which would be too slow here.
    guarded = r"""regexp_replace("{0}", '^([=+\-@\t\r])|(;)([=+\-@])', '\2''\1\3', 'g') AS "{0}" """
    cells = (
        guarded.format(name) if kind == "VARCHAR" else f'"{name}"'
        for name, kind in zip(results.columns, results.types, strict=True)
    )
    results.select(", ".join(cells)).to_csv(str(place / "results.csv"))

    kept = db.sql("SELECT file_index FROM results WHERE keep ORDER BY 1").fetchnumpy()
    with (place / "keep.txt").open("wb") as file:
        for index in kept["file_index"]:  # a line break in a name must not begin another path
            file.write(names[index].replace(b"\n", rb"\n").replace(b"\r", rb"\r") + b"\n")


def _view(db: duckdb.DuckDBPyConnection, name: str, path: Path) -> duckdb.DuckDBPyRelation:
    """DuckDB would take a folder's name such as `run[1]` for a pattern, and `a=1` for a column."""
    table = db.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
    return table.create_view(name)


def _bad_policy(error: duckdb.Error) -> MammoqcError:
    cause = " ".join(str(error).split("\n\n")[0].split())
    return MammoqcError(f"--keep is not valid: {cause}. Mend it and run again; no work is lost.")
