"""Technical quality control of screening mammograms.

result = mammoqc.load("model").score("image.dcm")
if result.outcome == "pass": ...
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mammoqc.errors import MammoqcError

if TYPE_CHECKING:
    from mammoqc.inference.runtime import BackboneUse, Provider
    from mammoqc.model import Model

__all__ = ["MammoqcError", "load"]


def load(
    model: Path | str | None = None,
    *,
    provider: Provider = "cpu",
    threads: int | None = None,
    rules: Path | str | None = None,
    backbone: BackboneUse | None = None,
) -> Model:
    """Check a bundle and make it ready to score. Without one, use the starter model.

    `threads` images are scored at once, by default one for each core that the process may use.
    `rules` is a site's file of limits and grades. With `backbone="always"`, the large network sees
    every image, and not only those that the small one doubts.
    """
    # Imported here, so that decoder processes and `--help` do not pay for ONNX Runtime.
    from mammoqc.bundle import Bundle
    from mammoqc.checks.rules import read_rules
    from mammoqc.inference.runtime import Runtime
    from mammoqc.model import Model
    from mammoqc.starter import starter_folder

    site_rules = read_rules(rules)
    bundle = Bundle.open(starter_folder() if model is None else Path(model))
    # Images side by side scale better than one image on many cores.
    return Model(bundle, Runtime(provider, threads=1, backbone=backbone), threads, site_rules)
