"""Send and correct images amid faults, and fail if one is lost, doubled or misnamed.

    python -m benchmarks.service_faults MODEL serve
    python -m benchmarks.service_faults MODEL cluster

MODEL is any bundle: its networks are not run. The cluster needs redis-server, PostgreSQL and
SeaweedFS's `weed`. SIGTERM ends the run early, and checks what was sent until then.
"""

import argparse
import json
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from testkit import servers
from testkit.faults import MUST_BE_ZERO, FaultRun
from testkit.service import Installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("mode", choices=["serve", "cluster"])
    parser.add_argument("--images", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="an empty one, to keep the data and logs in")
    parser.add_argument("--small-disk", type=Path, help="an empty 500 MB file system to fill")
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = stack.enter_context(Installation(folder, model=options.model.resolve()))
        if options.small_disk:  # with no reserve, so that writes really fail
            site.settings |= {"data_dir": options.small_disk / options.mode, "min_free_mb": 0}
        commands, running = ["serve"], {}
        if options.mode == "cluster":
            commands = ["api", "api", "listener", "listener", "worker", "worker"]
            kinds = {"redis": servers.Redis, "postgresql": servers.PostgreSQL, "s3": servers.S3}
            running = {name: stack.enter_context(kind()) for name, kind in kinds.items()}
            site.settings["redis_url"] = running["redis"].url
            site.settings["database_url"] = running["postgresql"].new_database()
            site.use_s3(running["s3"])
        run = FaultRun(site, commands, options.seed, running, bool(options.small_disk))
        signal.signal(signal.SIGTERM, lambda *_: run.end_early())
        report = run.run(options.images, options.faults, show_progress)
        lines = (line for role in site.roles for line in role.log.splitlines())
        report["unexpected_log_lines"] = [
            line for line in lines if '"level": "error"' in line or not line.startswith("{")
        ]
    print(json.dumps(report, indent=1))
    if failed := [name for name in MUST_BE_ZERO if report[name]]:
        sys.exit(f"These should be empty or 0: {', '.join(failed)}.")


def show_progress(faults: int, last: str, images: int) -> None:
    print(f"{time.strftime('%X')} {faults} faults, {images} images: {last}", file=sys.stderr)


if __name__ == "__main__":
    main()
