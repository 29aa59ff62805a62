import json
from dataclasses import replace
from pathlib import Path

import pytest

from mammoqc.errors import MammoqcError
from mammoqc.mammogram import Header
from mammoqc_training.archive import Archive
from mammoqc_training.cache import Entry
from mammoqc_training.evaluation.cohort import Cohort
from mammoqc_training.evaluation.evaluate import evaluate_method
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.labels import Labels, Row
from testkit.bundles import tiny_settings
from testkit.labelled import write_labelled


def folds_of(entries):
    labels = Labels(Path("labels.csv"), [Row(2, "", "0", "inlier", None, None)])
    cohort = Cohort.join(Archive(entries, {}), labels)
    parts = {fold: cohort.divide(fold, 3) for fold in (1, 2, 3)}
    assert all(len(pool) + len(tested) == len(entries) for pool, tested in parts.values())
    return {entry.path.name: fold for fold, (_, tested) in parts.items() for entry in tested}


def test_folds_are_fixed_and_keep_a_patient_together_under_any_id():
    entries = [Entry(Path(str(i)), "", f"d{i}", f"p{i // 2}", Header(), False) for i in range(200)]
    folds = folds_of(entries)
    assert len(folds) == 200
    assert set(folds.values()) == {1, 2, 3}
    assert all(folds[str(i)] == folds[str(i + 1)] for i in range(0, 200, 2))
    assert folds_of(entries[:50][::-1]).items() <= folds.items()

    copies = [replace(e, path=Path(f"copy-{e.path}"), patient=f"q{e.path}") for e in entries]
    both = folds_of(entries + copies)
    assert all(both[f"copy-{i}"] == both[str(i)] for i in range(200))


def test_two_like_sites_show_no_shift_and_no_fold_meets_its_own_patients(tmp_path):
    def two_sites(patient):
        return {"InstitutionName": "AB"[patient % 2]}

    labels, out = (
        write_labelled(tmp_path / "archive", range(64), header=two_sites),
        tmp_path / "out",
    )
    settings = tiny_settings(method="paper", flag_share=0.2)  # which 32 images can show

    def evaluate(settings, folds=2):
        cache = tmp_path / "cache"
        return evaluate_method(
            [labels.parent], labels, out, settings, folds, shift=True, cache_dir=cache
        )

    metrics = evaluate(settings)
    # Brightness alone does find these implants.
    assert {finding["check"] for finding in metrics["findings"]} <= {"baseline"}
    assert set(metrics["shift"]) == {"A", "B"}
    assert metrics["leakage"]["patients"] == 0

    run, records = Folder(out).load()
    assert len(records) == 256
    for fold, model in enumerate(run.models, 1):
        own = [record for record in records if record.fold == fold]
        manifest = json.loads((out / f"models/fold-{fold}/manifest.json").read_text())
        assert {record.result.model for record in own} == {model} == {manifest["id"]}
        assert sum(part["images"] for part in manifest["provenance"]["data"].values()) == 256 - len(
            own
        )
    away = json.loads((out / "models/without-site-1/manifest.json").read_text())
    assert list(away["provenance"]["data"]["training"]["sites"]) == ["B"]
    assert {r.unseen_site_result.model for r in records if r.result.site == "A"} == {away["id"]}

    with pytest.raises(MammoqcError, match="other images or settings"):
        evaluate(tiny_settings(method="paper", seed=1))


def test_a_fold_too_small_to_train_on_is_refused_before_any_training(tmp_path):
    labels = write_labelled(tmp_path / "archive", range(3))
    with pytest.raises(MammoqcError, match="without fold 1 of 2 there are too few images"):
        evaluate_method([labels.parent], labels, tmp_path / "out", tiny_settings(), 2)
    assert not (tmp_path / "out" / "models").exists()
