"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def usable_cpus() -> int:
    """The cores that affinity allows, cut to the CPU quota of the container or systemd unit."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *cgroup_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))])


def cgroup_quotas(root: Path, membership: Path) -> Iterator[int]:
    """Each quota, in whole cores, of this process's control group and of those above it."""
    own = next((line[4:] for line in _text(membership).splitlines() if line[:4] == "0::/"), "")
    limits = [_text(root / group / "cpu.max") for group in (Path(own), *Path(own).parents)]
    version_1 = _text(root / "cpu/cpu.cfs_quota_us") + " " + _text(root / "cpu/cpu.cfs_period_us")
    for limit in (*limits, version_1):
        match limit.split():
            case [quota, period] if quota.isdigit():  # no limit reads "max" or "-1"
                yield math.ceil(int(quota) / int(period))


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
