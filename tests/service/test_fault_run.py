"""A short fault run in each mode. benchmarks/service_faults.py makes the long ones."""

from testkit.faults import FaultRun


def check(report):
    assert (report["lost"], report["doubled"]) == (0, 0), report
    assert report["counted"] == report["acknowledged"] >= 90, report


def test_on_one_machine(site):
    site.settings["lease_seconds"] = 4
    check(FaultRun(site, ["serve"], seed=1).run(images=90, faults=6))


def test_in_a_cluster(cluster, redis, postgresql, s3):
    cluster.settings["lease_seconds"] = 4
    cluster.use_s3(s3)
    servers = {"redis": redis, "postgresql": postgresql, "s3": s3}
    run = FaultRun(cluster, ["api", "listener", "worker"], seed=1, servers=servers)
    check(run.run(images=90, faults=9))
