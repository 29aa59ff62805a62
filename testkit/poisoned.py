"""`mammoqc`, with a decoder and a model that misbehave on marked images.

The mark is the image's DeviceSerialNumber. Run it as `python -m testkit.poisoned COMMAND`.
"""

import os
import signal
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

from mammoqc import decoder_process, decoders, reading

POISONED = "testkit.poisoned"


def read(path):
    content = path.read_bytes()
    if b"crash-decoder" in content:
        os.kill(os.getpid(), signal.SIGSEGV)
    if b"hang-decoder" in content:
        time.sleep(3600)
    return reading.read(path)


def poison_model():
    from mammoqc.model import Model

    assess = Model.assess
    broken = []

    def poisoned(self, mammograms):
        folder = Path(os.environ["MAMMOQC_DATA_DIR"]).parent
        marks = " ".join(mammogram.header.device or "" for mammogram in mammograms)
        if "kill-worker" in marks:
            os.kill(os.getpid(), signal.SIGKILL)
        if "break-model" in marks and not (folder / "broke").exists():
            (folder / "broke").touch()
            broken.append(True)
        if broken or "raise-in-model" in marks:
            raise ValueError(
                f"no good: {[mammogram.header.patient_id for mammogram in mammograms]}"
            )
        while "wait-at-gate" in marks and not (folder / "gate-open").exists():
            (folder / "at-gate").touch()
            time.sleep(0.02)
        return assess(self, mammograms)

    Model.assess = poisoned


if sys.argv[1:2] == ["decode"] and __name__ == "__main__":
    decoder_process.serve(Connection(int(sys.argv[2])), read)
elif __name__ in ("__main__", "__mp_main__"):  # the second in a worker of `serve`
    decoders._COMMAND = (sys.executable, "-m", POISONED, "decode")
    poison_model()
    if __name__ == "__main__":
        from mammoqc_cli.main import run

        run()
