"""Results on stdout, each as soon as it is known."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc.result import Result
from mammoqc.text import printable, spreadsheet_text


def print_results(results: Iterable[tuple[Path, Result]], form: str) -> None:
    write: Callable[[str, Result, bool], None] = {"table": _table, "jsonl": _jsonl, "csv": _csv}[
        form
    ]
    outcomes: Counter[str] = Counter()
    for path, result in results:
        write(str(path), result, not outcomes)
        sys.stdout.flush()
        outcomes[result.outcome] += 1
    if not outcomes:
        raise MammoqcError("found no files to score")
    say(f"{outcomes['pass']} passed, {outcomes['flag']} flagged, {outcomes['unjudged']} unjudged.")


def _table(path: str, result: Result, first: bool) -> None:
    if first:
        print(f"{'OUTCOME':8}  {'SCORE':>6}  {'HINT':20}  FILE")
    score = "-" if result.score is None else f"{result.score:.2f}"
    hint = result.hints[0].category if result.hints else "-"
    why = f"  ({result.status}: {result.reason})" if result.reason else ""
    print(f"{result.outcome:8}  {score:>6}  {hint:20}  {printable(path + why)}")


def _jsonl(path: str, result: Result, first: bool) -> None:
    print(json.dumps({"path": path, **result.model_dump(mode="json")}))


def _csv(path: str, result: Result, first: bool) -> None:
    row = {
        "path": printable(path),
        "outcome": result.outcome,
        **result.model_dump(
            exclude={
                "id",
                "hints",
                "detectors",
                "warnings",
                "landmarks",
                "measurements",
                "checks",
                "acquisition",
                "defects",
            }
        ),
        "hints": " ".join(hint.category for hint in result.hints),
        "warnings": "; ".join(result.warnings),
    }
    writer = csv.writer(sys.stdout)
    if first:
        writer.writerow(row)
    writer.writerow(spreadsheet_text(v) if isinstance(v, str) else v for v in row.values())
