"""The detectors of our own, taught by simulated faults and by the archive's ordinary images."""
