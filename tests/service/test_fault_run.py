"""A short fault run in each mode. benchmarks/service_faults.py makes the long ones."""

from testkit.faults import MUST_BE_ZERO, FaultRun


def check(report):
    assert not any(report[name] for name in MUST_BE_ZERO), report
    assert report["acknowledged"] >= 90, report
    assert min(report["corrected"], report["reports"]) > 0, report


def test_on_one_machine(site):
    site.settings["lease_seconds"] = 4
    check(FaultRun(site, ["serve"], seed=1, clock_seconds=1).run(images=90, faults=10))


def test_in_a_cluster(cluster, redis, postgresql, s3):
    cluster.settings["lease_seconds"] = 4
    cluster.use_s3(s3)
    servers = {"redis": redis, "postgresql": postgresql, "s3": s3}
    run = FaultRun(cluster, ["api", "listener", "worker"], seed=1, servers=servers, clock_seconds=1)
    check(run.run(images=90, faults=13))
