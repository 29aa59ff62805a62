"""Errors whose message is written for the user."""


class MammoqcError(Exception):
    """A fault that the user can mend. The message names the cause and holds no patient data."""


class BundleError(MammoqcError):
    """A model bundle is missing, damaged or too new."""
