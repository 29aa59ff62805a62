"""Does retraining with verdicts on some patients help on the others?

    python -m benchmarks.review_loop ARCHIVE LABELS OUT [--config FILE] [--stop-after FOLD]

In each fold a first model is trained on the other folds, and scores them. Its flags and a random
share of the rest get their verdicts from LABELS, and a second model is trained with those. Both
then score the fold, of whose patients neither has seen an image or a label. Run it again to resume.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import mammoqc
from mammoqc.progress import say, tracked
from mammoqc.result import Result
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import batches
from mammoqc_training.evaluation.cohort import Cohort
from mammoqc_training.evaluation.comparison import Comparison, Pair
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.wording import comparison, interval
from mammoqc_training.labels import read_labels
from mammoqc_training.settings import TrainSettings
from mammoqc_training.train import fit
from mammoqc_training.verdicts import NO_VERDICTS, Verdicts


def main(
    archive: Path,
    labels: Path,
    out: Path,
    config: Path | None = None,
    cache: Path | None = None,
    folds: int = 3,
    stop_after: int | None = None,
    random_share: float = 0.02,
):
    settings, folder = TrainSettings.load(config), Folder.claim(out)
    with folder.cache(cache) as images:
        cohort = Cohort.join(read_archive([archive], images), read_labels(labels))

        def train_and_score(name, pool, verdicts, scored):
            model, results = out / name, out / f"{name}.jsonl"
            if not model.exists():
                fit(pool, images, settings, model, verdicts=verdicts)
            if not results.exists():
                folder.write(results.name, "\n".join(score(model, scored, images)))
            lines = results.read_text().splitlines()
            return dict(zip(scored, map(Result.model_validate_json, lines), strict=True))

        pairs = []
        for fold in range(1, (stop_after or folds) + 1):
            pool, tested = cohort.divide(fold, folds)
            tested = cohort.labelled(tested)
            first = train_and_score(f"first-{fold}", pool, NO_VERDICTS, cohort.labelled())
            verdicts = review(cohort, pool, first, random_share, seed=fold)
            second = train_and_score(f"second-{fold}", pool, verdicts, tested)
            pairs += [
                Pair(cohort.person(e), cohort.rows[e.path], first[e], second[e]) for e in tested
            ]

    subsets = {"all": pairs, "without implants": [p for p in pairs if p.row.category != "implant"]}
    summaries = {name: Comparison(members).summary() for name, members in subsets.items()}
    folder.write("review_loop.json", json.dumps(summaries, indent=1))
    for name, summary in summaries.items():
        print(f"\n{name}", *comparison(summary | {"caveats": []}, out), sep="\n")
        for side, auprc in summary["auprc_on_reviewed"].items():
            print(f"AUPRC, {side}: {interval(auprc)}")


def score(bundle, entries, cache):
    model, groups = mammoqc.load(bundle), batches(entries, 16)
    for group in tracked(groups, "Scoring", len(groups)):
        for found in model.assess_cases([cache.case(entry) for entry in group]):
            yield found.result.model_dump_json()


def review(cohort, pool, results, random_share, seed):
    random = np.random.default_rng(seed)
    judged = [
        (entry, replace(cohort.rows[entry.path], flagged=results[entry].flagged))
        for entry in cohort.labelled(pool)
        if random.random() < random_share or results[entry].flagged
    ]
    verdicts = Verdicts.of(judged)
    say(
        f"{len(judged)} of {len(pool)} images reviewed: {len(verdicts.outliers)} outliers, "
        f"{len(verdicts.inliers)} inliers, of which {len(verdicts.dismissed)} were flagged."
    )
    return verdicts


if __name__ == "__main__":
    typer.run(main)
