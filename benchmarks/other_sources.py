"""A model's flags on the test patients of CBIS-DDSM and CDD-CESM, which no detector has seen.

    python -m benchmarks.other_sources SOURCE [--model MODEL]

SOURCE is the folder that the starter model is fitted from. The faults are model-labelled.
"""

from collections import Counter, defaultdict
from pathlib import Path

import typer

import mammoqc
from testkit.open_collections import score_test_patients, true_categories


def main(source: Path, model: Path | None = None) -> None:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for file, result in score_test_patients(mammoqc.load(model), source):
        group = "ordinary" if file.ordinary else "gross fault" if file.gross else "arguable fault"
        named = bool(result.hints) and result.hints[0].category in true_categories(file.marks)
        counts[file.collection, group].update(images=1, flagged=bool(result.flagged), named=named)

    print("| Collection | Images with | Images | Flagged | First hint right |\n" + "|---" * 5 + "|")
    for (collection, group), count in sorted(counts.items()):
        print(f"| {collection} | {group} | {' | '.join(map(str, count.values()))} |")


if __name__ == "__main__":
    typer.run(main)
