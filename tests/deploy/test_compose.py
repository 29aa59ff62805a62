"""Compose's own reading of deploy/, and the services that it describes as real processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import httpx
import pytest
import redis
import yaml

from mammoqc.errors import MammoqcError
from mammoqc_service.runtime.health import Health, serve_probes
from mammoqc_service.runtime.network import listen
from testkit.senders import image, to_bytes
from testkit.servers import PATIENCE, Server, free_port, program, until
from testkit.service import ROOT

from .containers import Container


@pytest.fixture
def folder(tmp_path):
    own = shutil.ignore_patterns(*(ROOT / "deploy/.gitignore").read_text().replace("/", "").split())
    return shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=own)


def configure(folder, *arguments):
    command = [sys.executable, folder / "configure.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def compose_config(folder):
    command = [program("docker-compose"), "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def services(folder):
    done = compose_config(folder)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_there_is_no_password_until_one_is_made(folder):
    assert "run ./configure.py" in compose_config(folder).stderr
    assert "give the AE title" in configure(folder).stderr
    assert "1 to 16" in configure(folder, "ONE,TWO").stderr
    assert configure(folder, "MY PACS", "$B#").returncode == 0
    files = [folder / ".env", folder / "mammoqc.env"]
    assert [path.stat().st_mode & 0o777 for path in files] == [0o600, 0o600]
    titles = services(folder)["listener"]["environment"]["MAMMOQC_ALLOWED_AES"]
    assert titles == "MY PACS,$$B#"  # as Compose writes a dollar

    first = files[0].read_text()
    assert "exists" in configure(folder, "PACS").stderr
    assert files[0].read_text() == first
    for path in files:
        path.unlink()
    configure(folder, "PACS")
    passwords = re.findall(r"[0-9a-f]{48}", first + files[0].read_text())
    assert len(set(passwords)) == len(passwords) == 12


def test_every_profile_is_pinned_on_loopback_and_finds_its_files(folder):
    configure(folder, "--gpu", "--orthanc")
    found = services(folder)
    assert found["worker"]["deploy"]["replicas"] == 0
    assert {"gpu-worker", "orthanc"} <= found.keys()
    stages = re.findall(r"^FROM .* AS (\S+)", (ROOT / "Dockerfile").read_text(), re.M)
    for service in found.values():
        if "build" in service:
            assert service["build"]["target"] in stages
        else:
            assert re.search(r":v?\d+\.\d+", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        binds = [mount for mount in service.get("volumes", ()) if mount["type"] == "bind"]
        assert all(mount["read_only"] and Path(mount["source"]).exists() for mount in binds)

    [scrape] = yaml.safe_load((folder / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [secret] = found["prometheus"]["secrets"]
    assert scrape["authorization"]["credentials_file"] == secret["target"]
    assert found["prometheus"]["networks"].keys() & found["api"]["networks"].keys()


def test_other_users_can_read_what_is_mounted_whatever_the_umask(folder):
    subprocess.run(["chmod", "-R", "go=", folder], check=True)
    configure(folder, "--orthanc")
    found = services(folder)
    mounts = [mount for service in found.values() for mount in service.get("volumes", ())]
    sources = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert folder / "prometheus" in sources
    for path in (path for source in sources for path in (source, *source.rglob("*"))):
        assert path.stat().st_mode & 0o7 == (0o5 if path.is_dir() else 0o4), path
    assert (folder / ".env").stat().st_mode & 0o77 == 0
    assert [secret["mode"] for secret in found["prometheus"]["secrets"]] in ([0o444], ["0444"])


class Redis(Server):
    def __init__(self, service):
        super().__init__()
        self._command = service["command"]

    def command(self):
        return [*self._command, "--bind", "127.0.0.1", "--port", self.port]

    def answers(self):
        with redis.Redis(port=self.port, retry=None) as client:
            try:
                client.ping()
            except redis.AuthenticationError:
                return True


class Orthanc(Server):
    """Debian's, on the trial's own settings but for addresses and paths."""

    def __init__(self, source, password):
        super().__init__()
        self.dicom_port, self.listener, self._source = free_port(), None, source
        self._password = password

    def command(self):
        settings = json.loads((self._source / "orthanc.json").read_text())
        settings["DicomModalities"]["mammoqc"]["Host"] = self.listener
        settings |= {
            "HttpPort": self.port,
            "DicomPort": self.dicom_port,
            "RemoteAccessAllowed": False,
            "StorageDirectory": "storage",
            "LuaScripts": [str(self._source / Path(path).name) for path in settings["LuaScripts"]],
        }
        (self.folder / "orthanc.json").write_text(json.dumps(settings))
        orthanc = program("Orthanc", os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
        return ["env", f"ORTHANC_PASSWORD={self._password}", orthanc, "orthanc.json"]

    def answers(self):
        return httpx.get(f"http://127.0.0.1:{self.port}/system", trust_env=False).status_code == 401


def test_the_trial_scores_an_upload_and_returns_its_report(folder, bundle, postgresql, tmp_path):
    printed = configure(folder, "--orthanc").stdout
    [token], [_, password] = (
        re.findall(r"token (\S+)", printed),
        re.findall(r"password (\S+)", printed),
    )
    shutil.copytree(bundle, folder / "mounted/model")
    with (folder / "mammoqc.env").open("a") as settings:
        settings.write("MAMMOQC_MODEL=/mounted/model\nMAMMOQC_MIN_FREE_MB=0\n")
        settings.write("MAMMOQC_PACS_SEND=all\nMAMMOQC_STUDY_QUIET_SECONDS=0\n")
    found = services(folder)
    in_image = re.findall(r"(MAMMOQC_(?:HOST|DATA_DIR))=(\S+)", (ROOT / "Dockerfile").read_text())

    with ExitStack() as stack:
        broker = stack.enter_context(Redis(found["redis"]))
        orthanc = Orthanc(folder / "orthanc", found["orthanc"]["environment"]["ORTHANC_PASSWORD"])
        hosts = {
            r"postgresql://.*@postgres:5432/mammoqc": postgresql.new_database(),
            "@redis:6379": f"@127.0.0.1:{broker.port}",
            "@orthanc:4242": f"@127.0.0.1:{orthanc.dicom_port}",
        }
        running = {}
        for name in ("api", "listener", "worker"):
            variables = json.dumps(dict(in_image) | found[name]["environment"])
            for host, here in hosts.items():
                variables = re.sub(host, here, variables)
            mounts = {
                mount["target"]: tmp_path / mount["source"] for mount in found[name]["volumes"]
            }
            mounts |= dict.fromkeys(found[name]["tmpfs"], tmp_path)
            running[name] = Container(
                tmp_path, found[name]["command"], json.loads(variables), mounts
            )
            stack.callback(running[name].kill)
        orthanc.listener = running["listener"].address
        stack.enter_context(orthanc)
        for name, container in running.items():
            container.wait_for(lambda container=container: 'ready"' in container.log)
            code = found[name]["healthcheck"]["test"][-1].replace("127.0.0.1", container.address)
            container.wait_for(lambda code=code: subprocess.call([sys.executable, "-c", code]) == 0)

        options = {"timeout": PATIENCE, "trust_env": False}
        pacs = httpx.Client(
            base_url=f"http://127.0.0.1:{orthanc.port}", auth=("orthanc", password), **options
        )
        api = httpx.Client(base_url=f"http://{running['api'].address}:8000", **options)
        with pacs, api:
            api.headers["Authorization"] = f"Bearer {token}"
            ds = image(PatientID="trial")
            pacs.post("/instances", content=to_bytes(ds)).raise_for_status()
            reports = {"Level": "Series", "Query": {"Modality": "SR"}}
            until(lambda: pacs.post("/tools/find", json=reports).json())
            [result] = api.get("/v1/images").json()["items"]
            assert (result["sop_instance_uid"], result["status"]) == (ds.SOPInstanceUID, "scored")
            assert set(api.get("/readyz").json()["checks"].values()) == {"ok"}

            [scraper] = re.findall(r"METRICS_TOKEN='(\w+)'", (folder / ".env").read_text())
            api.headers["Authorization"] = f"Bearer {scraper}"
            assert [api.get(path).status_code for path in ("/metrics", "/v1/images")] == [200, 403]
    assert not any("unknown_setting" in container.log for container in running.values())


def test_the_health_check_fails_with_the_reason_and_ignores_a_proxy():
    def database():
        if reason:
            raise MammoqcError(reason)

    port = free_port()
    serve_probes(listen("127.0.0.1", port, "port"), Health({"database": database}, {}, Event()))
    role = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["x-role"]
    code = role["healthcheck"]["test"][-1].replace("8000", str(port))
    proxy = {"HTTP_PROXY": f"http://127.0.0.1:{free_port()}"}
    for reason in ("", "it is read-only"):
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | proxy
        )
        assert (done.returncode, reason in done.stdout) == (bool(reason), True)
