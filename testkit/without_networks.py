"""`mammoqc` for fault runs: with a clock that can be wrong, and a model that has no networks."""

import mammoqc
from testkit import wrong_clock

WITHOUT_NETWORKS = "testkit.without_networks"


def _load(folder, **_):
    from testkit.mean_grey import MeanGreyModel  # slow to import, and only workers need it

    return MeanGreyModel(folder)


if __name__ in ("__main__", "__mp_main__"):  # the second in a worker of `serve`
    wrong_clock.install()
    mammoqc.load = _load

if __name__ == "__main__":
    from mammoqc_cli.main import run

    run()
