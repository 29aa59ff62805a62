import pytest

from testkit.programme import SETTINGS, Programme


@pytest.fixture
def programme(open_intake):
    return Programme(open_intake(**SETTINGS))
