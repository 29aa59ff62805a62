import itertools

import pytest

from mammoqc.reading import read
from testkit.images import phantom, write


@pytest.fixture(scope="session")
def breast():
    """At the working size already, so that reading it changes no pixel."""
    return phantom(1)


@pytest.fixture
def file_of(tmp_path, breast):
    names = (tmp_path / f"{number}.dcm" for number in itertools.count())
    return lambda pixels=breast, **attributes: write(next(names), pixels, **attributes)


@pytest.fixture
def read_with(file_of):
    return lambda *pixels, **attributes: read(file_of(*pixels, **attributes))
