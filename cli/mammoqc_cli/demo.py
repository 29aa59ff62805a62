"""`mammoqc demo`."""


def demo() -> None:
    """Start the service, send it real mammograms over DICOM, and show their results."""
    from mammoqc_cli.demonstration import demonstrate

    demonstrate()
