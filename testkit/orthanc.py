"""A real Orthanc, with its DICOMweb plugin. It keeps its images over a restart.

Debian's version cannot be bound to one address. Its HTTP port answers loopback alone, and its DICOM
port nothing but C-ECHO to any other caller.
"""

import json
import os
from io import BytesIO
from pathlib import Path

import httpx
import pydicom

from testkit.senders import to_bytes
from testkit.servers import PATIENCE, Server, free_port, program

_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
_FORWARD = """
function OnStoredInstance(instanceId, tags, metadata, origin)
  SendToModality(instanceId, '%s')
end
"""


class Orthanc(Server):
    """`modalities` maps AE titles to ports on loopback. Only these may store and query.

    With `forward_to`, one of those titles is sent every instance that arrives, its own too.
    `lua` is any other script, and `options` are Orthanc's own, such as `LimitFindResults`.
    """

    title = "ORTHANC"

    def __init__(self, modalities=None, forward_to=None, lua="", **options):
        assert _PLUGIN.exists(), "the tests need the package orthanc-dicomweb"
        super().__init__()
        self.dicom_port, self.modalities, self.options = free_port(), modalities or {}, options
        self.lua = lua + (_FORWARD % forward_to if forward_to else "")
        self.url = f"http://127.0.0.1:{self.port}"
        self.dicomweb_url = f"{self.url}/dicom-web"
        self.address = f"{self.title}@127.0.0.1:{self.dicom_port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def command(self):
        """Changes to `modalities`, `lua` and `options` hold from the next start."""
        configuration = {
            "StorageDirectory": "storage",
            "IndexDirectory": "storage",
            "SyncStorageArea": False,
            "HttpPort": self.port,
            "HttpThreadsCount": 4,
            "RemoteAccessAllowed": False,
            "DicomAet": self.title,
            "DicomPort": self.dicom_port,
            "DicomModalities": {name: _modality(name, at) for name, at in self.modalities.items()},
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "DefaultEncoding": "Utf8",
            "SaveJobs": False,
            "LuaScripts": ["script.lua"],
            "Plugins": [str(_PLUGIN)],
            **self.options,
        }
        (self.folder / "script.lua").write_text(self.lua)
        (self.folder / "orthanc.json").write_text(json.dumps(configuration))
        orthanc = program("Orthanc", os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
        return ["env", "TCP_NODELAY=1", orthanc, "orthanc.json"]

    def answers(self):
        return self.http.get("/system").is_success

    def add_modality(self, title, port):
        self.modalities[title] = port
        self.http.put(f"/modalities/{title}", json=_modality(title, port)).raise_for_status()

    def add(self, *images):
        """Store data sets or the bytes of files, and give Orthanc's ids for them."""
        files = (image if isinstance(image, bytes) else to_bytes(image) for image in images)
        answers = (self.http.post("/instances", content=file) for file in files)
        return [answer.raise_for_status().json()["ID"] for answer in answers]

    def find(self, level="Instance", **query):
        """Orthanc's ids of what matches, as in `find(StudyInstanceUID=uid, Modality="SR")`."""
        answer = self.http.post("/tools/find", json={"Level": level, "Query": query})
        return answer.raise_for_status().json()

    def file(self, id):
        return self.http.get(f"/instances/{id}/file").raise_for_status().content

    def instances(self, **query):
        return [pydicom.dcmread(BytesIO(self.file(id))) for id in self.find(**query)]

    def send(self, title, ids):
        """C-STORE instances, series or studies to a modality, and wait for the end."""
        self.http.post(f"/modalities/{title}/store", json=ids).raise_for_status()

    def clear(self):
        for id in self.http.get("/patients").json():
            self.http.delete(f"/patients/{id}").raise_for_status()

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()


def _modality(title, port):
    return {"AET": title, "Host": "127.0.0.1", "Port": port}
