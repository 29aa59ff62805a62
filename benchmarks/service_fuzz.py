"""Send mutated files by C-STORE and REST, then run schemathesis, and fail on any error.

    python -m benchmarks.service_fuzz MODEL --count 1000

The files are made as in benchmarks/fuzz_files.py, so DCMTK must be installed.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from io import BytesIO
from pathlib import Path

import pydicom

from testkit.fuzzing import fixtures, mutate
from testkit.senders import RawAssociation
from testkit.servers import until
from testkit.service import Installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    choices, answers = random.Random(options.seed), Counter[str]()

    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as site:
        originals = [
            file for file in fixtures(site.folder, exports=False) if file[128:132] == b"DICM"
        ]
        service = site.serve(model=options.model.resolve())
        for number in range(options.count):
            # A UID of its own, or most would be answered as duplicates without being decoded.
            original = choices.choice(originals)
            header = pydicom.dcmread(BytesIO(original), stop_before_pixels=True)
            name = header.SOPInstanceUID.encode()
            original = original.replace(name, name[:-7] + b"%07d" % number)
            if number % 2:
                answers[f"HTTP {service.post(mutate(original, choices), wait=0).status_code}"] += 1
            else:
                data = original[144 + header.file_meta.FileMetaInformationGroupLength :]
                with RawAssociation(
                    service.dicom_port, header.file_meta.TransferSyntaxUID
                ).associate() as wire:
                    answers[f"C-STORE {wire.store(mutate(data, choices)):#x}"] += 1
        until(lambda: not service.sql("SELECT 1 FROM jobs LIMIT 1"), 3600)
        reasons = Counter(found["reason_code"] or "scored" for found in service.results())
        api = service.schemathesis(examples=100, seed=options.seed)
        errors = [line for line in service.log.splitlines() if '"level": "error"' in line]
    print(dict(answers), dict(reasons.most_common()), api.stdout, *errors, sep="\n")
    faults = reasons.keys() & {"decoder_crashed", "decoder_timeout", "worker_died", "model_error"}
    if errors or faults or answers.keys() - {"HTTP 200", "HTTP 202", "HTTP 400", "C-STORE 0x0"}:
        sys.exit("A mutated file did harm.")
    sys.exit(api.returncode)


if __name__ == "__main__":
    main()
