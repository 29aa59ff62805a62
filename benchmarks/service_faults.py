"""Send images while roles and servers are killed, and fail if one is lost or scored twice.

    python -m benchmarks.service_faults MODEL serve
    python -m benchmarks.service_faults MODEL cluster

The cluster needs redis-server, PostgreSQL and SeaweedFS's `weed`.
"""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from testkit import servers
from testkit.faults import FaultRun
from testkit.service import Installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("mode", choices=["serve", "cluster"])
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=54)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small-disk", type=Path, help="an empty 500 MB file system to fill")
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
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
        report = run.run(options.images, options.faults)
        lines = (line for role in site.roles for line in role.log.splitlines())
        report["unexpected_log_lines"] = [
            line for line in lines if '"level": "error"' in line or not line.startswith("{")
        ]
    print(json.dumps(report, indent=1))
    if report["lost"] or report["doubled"] or report["counted"] != report["acknowledged"]:
        sys.exit("Images were lost, doubled or miscounted.")


if __name__ == "__main__":
    main()
