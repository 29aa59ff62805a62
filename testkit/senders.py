"""Images, and three ways of sending them: DCMTK, pynetdicom, and a socket for what neither does."""

import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from io import BytesIO
from pathlib import Path

from pydicom import uid
from pynetdicom import AE
from pynetdicom.dsutils import encode

from testkit.images import dataset, item, phantom
from testkit.servers import PATIENCE, program

MAMMOGRAM = uid.DigitalMammographyXRayImageStorageForPresentation
EXPLICIT = uid.ExplicitVRLittleEndian
A_ASSOCIATE_AC, A_ASSOCIATE_RJ, P_DATA_TF, A_ABORT = 2, 3, 4, 7


@cache
def _pixels(seed):
    return phantom(seed, shape=(320, 256))


def image(seed=0, **attributes):
    """A small mammogram of today, with fresh UIDs."""
    return dataset(_pixels(seed), **{"StudyDate": f"{datetime.now(UTC):%Y%m%d}", **attributes})


def to_bytes(ds):
    buffer = BytesIO()
    ds.preamble = bytes(128)
    ds.save_as(buffer)
    return buffer.getvalue()


def dcmtk_program(name):
    """Not the scripts of the same names that pynetdicom installs beside Python."""
    folders = os.environ["PATH"].split(os.pathsep)
    path = os.pathsep.join(f for f in folders if Path(f) != Path(sys.executable).parent)
    return program(name, path)


def dcmtk(name, port, *files, options=()):
    command = [dcmtk_program(name), "-aec", "MAMMOQC", *options, "127.0.0.1", port, *files]
    return subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=True,
        timeout=10 * PATIENCE,
        env=os.environ | {"TCP_NODELAY": "1"},
    )


@contextmanager
def associate(port, contexts=((MAMMOGRAM, EXPLICIT),), calling="PACS", called="MAMMOQC", **options):
    ae = AE(calling)
    ae.acse_timeout = ae.dimse_timeout = ae.network_timeout = PATIENCE
    for sop_class, syntaxes in contexts:
        ae.add_requested_context(sop_class, syntaxes)
    assoc = ae.associate("127.0.0.1", port, ae_title=called, **options)
    try:
        yield assoc
    finally:
        assoc.release()


def store(port, ds, **options):
    """The status of one C-STORE, or None if there was no answer."""
    with associate(port, [(ds.SOPClassUID, ds.file_meta.TransferSyntaxUID)], **options) as assoc:
        return assoc.send_c_store(ds).get("Status") if assoc.is_established else None


class RawAssociation:
    """The upper layer by hand, with one presentation context. It sends any bytes as a data set."""

    def __init__(self, port, syntax=EXPLICIT, calling="PACS"):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        context = b"\1\0\0\0" + _item(0x30, MAMMOGRAM.encode()) + _item(0x40, syntax.encode())
        user = _item(0x51, struct.pack(">I", 1 << 20)) + _item(0x52, b"1.2.3")
        self.request = (
            struct.pack(">H2x16s16s32x", 1, b"MAMMOQC".ljust(16), calling.encode().ljust(16))
            + _item(0x10, b"1.2.840.10008.3.1.1.1")
            + _item(0x20, context)
            + _item(0x50, user)
        )

    def associate(self):
        self.send(1, self.request)
        if self.receive()[0] != A_ASSOCIATE_AC:
            self.socket.close()
            raise ConnectionRefusedError
        return self

    def send(self, kind, body):
        self.socket.sendall(struct.pack(">BxI", kind, len(body)) + body)

    def fragment(self, data, *, command=False, last=False):
        self.send(P_DATA_TF, struct.pack(">IBB", len(data) + 2, 1, command | last << 1) + data)

    def command(self, instance="1.2.3"):
        request = item(AffectedSOPClassUID=MAMMOGRAM, CommandField=1, MessageID=1, Priority=0)
        request.CommandDataSetType, request.AffectedSOPInstanceUID = 0, instance
        self.fragment(encode(request, True, True), command=True, last=True)

    def store(self, data, instance="1.2.3"):
        self.send_image(data, instance)
        return self.status()

    def send_image(self, data, instance):
        self.command(instance)
        starts = range(0, max(len(data), 1), 1 << 18)
        for start in starts:
            self.fragment(data[start : start + (1 << 18)], last=start == starts[-1])

    def status(self):
        kind, body = self.receive()
        if kind != P_DATA_TF:
            raise ConnectionAbortedError
        return struct.unpack_from("<H", body, body.index(b"\0\0\0\x09\2\0\0\0") + 8)[0]

    def receive(self):
        """The next PDU's type and body, or None and nothing once the connection is closed."""
        try:
            kind, length = struct.unpack(">BxI", self._read(6))
            return kind, self._read(length)
        except (ConnectionResetError, EOFError):
            return None, b""

    def _read(self, length):
        data = b""
        while len(data) < length:
            if not (more := self.socket.recv(length - len(data))):
                raise EOFError
            data += more
        return data

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


def data_set(ds):
    """As it goes over an association with explicit little endian."""
    return encode(ds, False, True)


def _item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body
