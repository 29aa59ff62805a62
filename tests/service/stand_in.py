"""`mammoqc`, with the tests' model in the starter's place, or with one that cannot score."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

STAND_IN = "tests.service.stand_in"
WEIGHTS = b"what the hub serves"


def cannot_score(*_):
    raise RuntimeError(os.environ["STAND_IN_ERROR"])


if __name__ in ("__main__", "__mp_main__"):  # the second in a worker of `serve`
    from mammoqc import model, starter
    from mammoqc.inference import backbone

    if "STAND_IN_ERROR" in os.environ:
        model.Model.assess = cannot_score
    else:
        starter.PACKAGED = Path(os.environ["STAND_IN_STARTER"])
        starter.copy_weights = lambda _: backbone.WEIGHTS.fetch()  # the bundle is whole already
        backbone.WEIGHTS = replace(backbone.WEIGHTS, sha256=hashlib.sha256(WEIGHTS).hexdigest())

if __name__ == "__main__":
    from mammoqc_cli.main import run

    run()
