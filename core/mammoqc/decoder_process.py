"""The child process of `mammoqc.decoders`: receives paths, and answers with what `read` gives."""

import contextlib
import math
import os
import resource
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from mammoqc.mammogram import Mammogram, Unjudged
from mammoqc.reading import limits, read

_GRACE_SECONDS = 2


def serve(connection: Connection, read: Callable[[Path], Mammogram | Unjudged]) -> None:
    """Answer until the parent goes away."""
    # A service manager signals every process of a unit, and the parent needs us while it drains.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold patient data
    with contextlib.suppress(ValueError):  # the limit is lower already, or macOS refuses it
        resource.setrlimit(resource.RLIMIT_DATA, (limits.DECODER_BYTES, limits.DECODER_BYTES))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # codecs print what they find in a damaged file

    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            path, timeout = connection.recv()
            connection.send_bytes(b"taken")
            # The kernel ends a hung decoder even if its parent was killed in the meantime.
            signal.alarm(math.ceil(timeout) + _GRACE_SECONDS)
            answer = read(path)
            signal.alarm(0)
            connection.send(answer)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), read)
