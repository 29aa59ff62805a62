import itertools
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from mammoqc import decoders
from mammoqc.decoders import DecoderPool
from mammoqc.errors import MammoqcError
from mammoqc.reading import read
from testkit.images import phantom, write

# The real child, around a reader that does what the file's name says, and answers with its id.
MISBEHAVING = """
import ctypes, os, re, sys
from mammoqc.decoder_process import Connection, limits, serve

def read(path):
    if path.name == "crash":
        ctypes.string_at(0)
    if path.name == "hang":
        path.write_text(str(os.getpid()))
        re.match("(a+)+b", "a" * 99)
    if path.name == "greedy":
        bytearray(limits.DECODER_BYTES)
    if path.name == "modules":
        return set(sys.modules)
    return os.getpid()

serve(Connection(int(sys.argv[1])), read)
"""
FINE = Path("fine")


@pytest.fixture
def misbehaving(monkeypatch):
    monkeypatch.setattr(decoders, "_COMMAND", (sys.executable, "-c", MISBEHAVING))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def test_answers_are_those_of_read_and_in_order(tmp_path):
    paths = [write(tmp_path / f"{seed}", phantom(seed, shape=(200, 160))) for seed in range(12)]
    with DecoderPool(2) as pool, ThreadPoolExecutor(6) as threads:
        for answers in (pool.map(paths), threads.map(pool.read, paths)):
            for path, answer in zip(paths, answers, strict=True):
                assert np.array_equal(answer.pixels, read(path).pixels)
        assert pool.read(tmp_path / "missing") == read(tmp_path / "missing")


def test_read_ahead_is_bounded(misbehaving):
    taken = itertools.count()
    with DecoderPool(1) as pool:
        next(pool.map(FINE for _ in taken))
    assert next(taken) == 4


@pytest.mark.parametrize(
    ("name", "reason_code"),
    [("crash", "decoder_crashed"), ("greedy", "decoder_crashed"), ("hang", "decoder_timeout")],
)
def test_a_bad_file_takes_no_other_with_it(misbehaving, tmp_path, name, reason_code):
    with DecoderPool(1, timeout=2) as pool:
        before, bad, after = pool.map([FINE, tmp_path / name, FINE])
        assert (bad.status, bad.reason_code) == ("failed", reason_code)
        assert ended(before)
        assert not ended(after)
    assert ended(after)


def test_a_child_killed_while_idle_is_not_blamed_on_the_next_file(misbehaving):
    with DecoderPool(1) as pool:
        first = pool.read(FINE)
        os.kill(first, signal.SIGKILL)
        second = pool.read(FINE)
        assert isinstance(second, int)
        assert second != first


def test_children_outlast_signals_to_stop_and_load_no_model_runtime(misbehaving):
    with DecoderPool(1) as pool:
        child = pool.read(FINE)
        os.kill(child, signal.SIGINT)
        os.kill(child, signal.SIGTERM)
        assert pool.read(FINE) == child
        assert not {"onnxruntime", "torch"} & pool.read(Path("modules"))
        assert len(list(Path(f"/proc/{child}/task").iterdir())) == 1


def test_closing_does_not_blame_the_file_being_read(misbehaving, tmp_path):
    with ThreadPoolExecutor(1) as threads:
        with DecoderPool(1) as pool:
            reading = threads.submit(pool.read, tmp_path / "hang")
            wait_until((tmp_path / "hang").exists)
        with pytest.raises(RuntimeError, match="closed"):
            reading.result()


def test_a_child_that_cannot_start_is_an_error_and_no_failed_file(monkeypatch):
    monkeypatch.setattr(decoders, "_COMMAND", ("false",))
    with DecoderPool(1) as pool, pytest.raises(MammoqcError, match="does not start"):
        pool.read(FINE)


def test_idle_and_hung_children_end_when_the_parent_is_killed(tmp_path):
    program = f"""
import sys
from mammoqc import decoders
decoders._COMMAND = (sys.executable, "-c", {MISBEHAVING!r})
idle = decoders.DecoderPool(1)
print(idle.read("fine"), flush=True)
decoders.DecoderPool(1, timeout=2).read(sys.argv[1])
"""
    hang = tmp_path / "hang"
    with subprocess.Popen([sys.executable, "-c", program, hang], stdout=subprocess.PIPE) as parent:
        idle = int(parent.stdout.readline())
        wait_until(lambda: hang.exists() and hang.read_text())
        parent.kill()
    wait_until(lambda: ended(idle) and ended(int(hang.read_text())))
