"""How often drift is raised by chance, on drawn devices that never change.

python -m benchmarks.drift_chance [--devices 40] [--studies 500]
"""

import argparse

from testkit.drawn import Clinic

from .drift_replay import replay

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=40)
    parser.add_argument("--studies", type=int, default=500)
    options = parser.parse_args()
    clinics = map(Clinic, range(options.devices))
    runs = [replay(list(clinic.studies(options.studies)), None) for clinic in clinics]
    alarms, greatest = sum(bool(count) for count, _ in runs), max(far for _, far in runs)
    print(f"Raised for {alarms} of {len(runs)} devices. The greatest distance was {greatest:.1f}.")
