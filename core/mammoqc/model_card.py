"""The model card: a bundle's manifest, as a page that a person can read."""

import json

from mammoqc.bundle import Manifest


def model_card(manifest: Manifest) -> str:
    facts = {key: value for key, value in manifest.provenance.items() if key != "history"}
    return f"# Model card\n\n```json\n{json.dumps(facts, indent=1)}\n```\n"
