import json

import pytest

from mammoqc.errors import MammoqcError
from mammoqc_training.paper_settings import NetworkSettings
from mammoqc_training.study import rules
from mammoqc_training.study.architectures import networks
from mammoqc_training.study.study import Plan, study
from testkit.bundles import tiny_settings
from testkit.labelled import harsh, write_labelled


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study of two sites, of which B is shifted, and a way to run it again."""
    folder = tmp_path_factory.mktemp("study")
    labels = write_labelled(
        folder / "archive",
        range(64),
        views=["CC", "CC", "CC", "MLO"],
        look=lambda patient, pixels: harsh(pixels) if patient % 2 else pixels,
        header=lambda patient: dict.fromkeys(
            ["InstitutionName", "DeviceSerialNumber"], "AB"[patient % 2]
        ),
    )

    def run(*only):
        plan = Plan(folds=2, side_epochs=1, only=only)
        settings = tiny_settings(method="full")  # a study is of the paper's method regardless
        tables = study([labels.parent], labels, folder / "out", settings, plan, folder / "cache")
        return {table.name: {row[0]: row[1:] for row in table.rows} for table in tables}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rules, "PECTORALS", rules.PECTORALS[:2])  # they are slow
        yield folder / "out", run(), run


def test_every_table_is_made(finished):
    out, tables, _ = finished
    written = json.loads((out / "study.json").read_text())
    assert list(written["tables"]) == list(tables)
    assert written["settings"]["method"] == "paper"
    assert {name: len(rows) for name, rows in tables.items() if name != "shift"} == {
        "scores": 17,
        "categories": 17,
        "cumulative": 4,
        "erosion": 17,
        "pectoral": 4,
        "architectures": 4,
        "resnet": 17,
        "retraining": 2,
    }
    assert (out / "index.html").read_text().count("<table") == 9


def test_each_detector_adds_to_recall_and_to_the_images_picked(finished):
    cvae, erosion, pectoral, _ = finished[1]["cumulative"].values()
    for fewer, more in [(cvae, erosion), (erosion, pectoral)]:
        assert all(a["value"] <= b["value"] for a, b in zip(fewer, more, strict=True))
    assert cvae[-1]["value"] == pytest.approx(0.05, abs=0.005)
    assert cvae[-1]["value"] < erosion[-1]["value"] <= 0.11


def test_retraining_removes_what_the_review_found(finished):
    before, after = finished[1]["retraining"].values()
    assert before[:2] == ["0 of 256", "0 of 22"]
    reviewed, removed = (int(cell.split()[0]) for cell in after[:2])
    assert 0 < removed < reviewed < 128
    assert after[2] != before[2]


def test_the_shifted_site_is_reported(finished):
    metrics = json.loads((finished[0] / "evaluation" / "metrics.json").read_text())
    messages = [
        finding["message"] for finding in metrics["findings"] if finding["check"] == "shift"
    ]
    assert any(
        message.startswith("A model that never saw the site “B” flags") for message in messages
    )


def test_a_second_run_trains_nothing_and_gives_the_same(finished, capsys):
    _, tables, run = finished
    again = run("scores", "rules", "architectures", "retraining")
    assert again == {name: rows for name, rows in tables.items() if name != "shift"}
    said = capsys.readouterr().err
    assert "Epoch" not in said
    assert "Resuming" not in said
    with pytest.raises(MammoqcError, match="the experiments are scores, rules"):
        run("everything")


def test_the_grids_are_the_papers():
    assert (len(set(rules.EROSIONS)), {s.width_mm for s in rules.EROSIONS}) == (
        16,
        {2, 3.9, 4.4, 8.7},
    )
    grid = networks(NetworkSettings(), whole_grid=True)
    assert len(grid) == 48
    assert {network.shape for network in grid} == {(256, 256), (512, 256)}
    assert {network.channels for network in grid} == {8, 16, 32}
    assert {network.latent for network in grid} == {128, 256, 512, 1024}
    assert networks(NetworkSettings(), whole_grid=False)[-1] == NetworkSettings(
        architecture="resnet"
    )
