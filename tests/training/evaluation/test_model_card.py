from mammoqc.bundle import MODEL_CARD, Bundle
from mammoqc.model_card import model_card


def with_provenance(bundle, provenance):
    return model_card(Bundle.open(bundle).manifest.model_copy(update={"provenance": provenance}))


def test_the_card_comes_from_the_manifest_alone(bundle):
    manifest = Bundle.open(bundle).manifest
    card = (bundle / MODEL_CARD).read_text()
    assert card == model_card(manifest)
    images = manifest.provenance["data"]["training"]["images"]
    for fact in [
        f"| images | {images} |",
        f"trained on only {images} images",
        "| seed | 0 |",
        "| erosion.threshold | 220 |",
        "| flag_share | 0.02 |",
        f"| torch | {manifest.provenance['versions']['torch']} |",
        "not a diagnostic device",
    ]:
        assert fact in card


def test_any_provenance_is_shown_and_none_is_needed(bundle):
    assert "## Data" not in with_provenance(bundle, {})
    card = with_provenance(bundle, {"credit": "A, B", "recalibrated": {"images": 7}})
    assert "| credit | A, B |\n| recalibrated.images | 7 |" in card


def test_a_device_name_stays_text(bundle):
    devices = {"<b>|![x](y)\n# z": 3, "usual": 5000}
    card = with_provenance(bundle, {"data": {"training": {"images": 5003, "devices": devices}}})
    assert card.count(r"\<b\>\|!\[x\](y)\\n# z") == 2
    assert "trained on only" not in card
