"""The images worth a person's review, as a label file to fill in."""

import csv
import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mammoqc.errors import MammoqcError
from mammoqc.model import Model
from mammoqc.progress import say
from mammoqc.result import Result
from mammoqc.text import spreadsheet_text
from mammoqc_training.labels import Labels

COLUMNS = ["path", "sop_instance_uid", "label", "category", "score", "hint", "picked_by"]


def export_candidates(
    model: Model, archives: Sequence[Path], out: Path, top: int, earlier: Labels | None = None
) -> None:
    """Write the union of each score's top images, after the verdicts of `earlier` rounds."""
    if out.exists():
        raise MammoqcError(f"{out} exists already, and may hold a review. Choose another name.")
    if not out.parent.is_dir():
        raise MammoqcError(f"there is no folder {out.parent} to write {out.name} in")
    results = {path.absolute(): r for path, r in model.score_all(*archives) if r.status == "scored"}
    if not results:
        raise MammoqcError("found no mammograms to score")
    matched = earlier.match(results.items()).rows if earlier else {}
    judged = {path: row for path, row in matched.items() if row.label}
    picked = pick_candidates({p: r for p, r in results.items() if p not in judged}, top)

    def cells(path: Path) -> list[object]:
        result, row = results[path], judged.get(path)
        verdict = (row.label, row.category) if row else (None, None)
        hint = result.hints[0].category if result.hints else None
        names = "flag" * row.flagged if row else " ".join(picked[path])
        return [str(path), result.sop_instance_uid, *verdict, result.score, hint, names]

    ranked = sorted(picked, key=lambda path: -(results[path].score or 0))
    write_label_file(out, COLUMNS, map(cells, [*ranked, *judged]))
    say(f"Wrote {len(picked)} candidates among {len(results)} images to {out}.")


def write_label_file(out: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    out.touch(mode=0o600)
    # With a byte order mark, which is how a spreadsheet knows UTF-8.
    with out.open("w", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for cells in rows:
            writer.writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in cells)


def pick_candidates(results: Mapping[Path, Result], top: int) -> dict[Path, list[str]]:
    """Which scores pick each image. A score of 0 is no evidence, and picks nothing."""
    offers: dict[str, list[tuple[float, Path]]] = defaultdict(list)
    for path, result in results.items():
        for name, score in _scores(result):
            if score:
                offers[name].append((score, path))
    picked: dict[Path, list[str]] = defaultdict(list)
    for name, offered in offers.items():
        for _, path in heapq.nlargest(top, offered):
            picked[path].append(name)
    return dict(picked)


def _scores(result: Result) -> Iterable[tuple[str, float | None]]:
    yield "combined", result.score
    yield from ((name, answer.score) for name, answer in result.detectors.items())
