"""Runs the real commands as processes, and reads what they give."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Database
from testkit.servers import PATIENCE, free_port, kill_tree, until

ROOT = Path(__file__).parents[1]


class Role:
    """One `mammoqc` process. Settings are given by their names, and passed as variables."""

    def __init__(self, command, folder, settings, *, module="mammoqc_cli", environment=None):
        self.command, self._module, self._environment = command, module, environment or {}
        ports = {name: free_port() for name in ("http_port", "dicom_port", "probe_port")}
        self.settings = {**ports, "data_dir": folder / "data", "min_free_mb": 1, **settings}
        self.log_file = folder / f"{command}-{uuid.uuid4().hex[:6]}.log"
        self.process, self._starts, self._events = None, 0, {}
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE + 30, trust_env=False)

    @property
    def url(self):
        port = "http_port" if self.command in ("serve", "api") else "probe_port"
        return f"http://127.0.0.1:{self.settings[port]}"

    @property
    def dicom_port(self):
        return self.settings["dicom_port"]

    def launch(self, **changes):
        self.settings |= changes
        with self.log_file.open("a") as log:
            self._starts = len(self._readies())
            self.process = subprocess.Popen(
                [sys.executable, "-m", self._module, self.command],
                env=self._variables(),
                stdout=log,
                stderr=log,
                cwd=ROOT,
            )
        return self

    def run(self, *arguments, **options):
        """Another command with this role's settings, such as `backup`."""
        command = [sys.executable, "-m", self._module, *map(str, arguments)]
        options = {"text": True, "capture_output": True, "cwd": ROOT} | options
        return subprocess.run(command, env=self._variables(), **options)

    def _variables(self):
        ours = ("MAMMOQC_", "AWS_")
        variables = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
        for name, value in self.settings.items():
            text = json.dumps(value) if isinstance(value, dict) else str(value)
            variables[f"MAMMOQC_{name.upper()}"] = "" if value is None else text
        return variables | self._environment

    def ready(self):
        def started():
            assert self.process.poll() is None, self.log
            return len(self._readies()) > self._starts

        until(started)
        return self

    def start(self, **changes):
        return self.launch(**changes).ready()

    def stop(self):
        """SIGTERM. Gives the exit code."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        kill_tree(self.process)

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def local_worker(self):
        return psutil.Process(self.events("worker_ready")[-1]["pid"])

    @property
    def log(self):
        return self.log_file.read_text()

    def events(self, name):
        """Only the new part of the log is read, since a long run polls this."""
        offset, found = self._events.get(name, (0, []))
        with self.log_file.open("rb") as log:
            log.seek(offset)
            text = log.read()
        lines = text.split(b"\n")[:-1]
        found = found + [json.loads(one) for one in lines if f'"event": "{name}"'.encode() in one]
        self._events[name] = offset + text.rfind(b"\n") + 1, found
        return found

    def _readies(self):
        return self.events("worker_ready" if self.command == "worker" else "ready")

    def post(self, file, wait=PATIENCE, **options):
        content = file if isinstance(file, bytes) else Path(file).read_bytes()
        headers = {"Content-Type": "application/dicom", **options.pop("headers", {})}
        return self.http.post(
            f"/v1/images?wait={wait}", content=content, headers=headers, **options
        )

    def result(self, name):
        response = self.http.get(f"/v1/images/{name}", params={"wait": PATIENCE})
        assert response.status_code == 200, response.text
        return response.json()

    def results(self, **filters):
        found, cursor = [], {}
        while True:
            response = self.http.get("/v1/images", params={"limit": 500, **filters, **cursor})
            page = response.raise_for_status().json()
            found += page["items"]
            if not page["next_cursor"]:
                return found
            cursor = {"cursor": page["next_cursor"]}

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        text = self.http.get("/metrics").raise_for_status().text
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"mammoqc_{name}" and labels.items() <= sample.labels.items()
        )

    def schemathesis(self, examples, seed):
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{self.url}/openapi.json"),
            *("--checks", checks, "--seed", str(seed), "--max-examples", str(examples)),
            *("--phases", "coverage,fuzzing", "--request-timeout", str(PATIENCE)),
        ]
        return subprocess.run(command, cwd=self.log_file.parent, capture_output=True, text=True)

    def spooled(self):
        folder = Path(self.settings.get("spool") or self.settings["data_dir"] / "spool")
        return [path for path in folder.iterdir() if path.is_file() and path.suffix != ".marker"]

    def incoming(self):
        """Images on their way. A marker, which can be written at any time, is in a folder."""
        return list(filter(Path.is_file, self.settings["data_dir"].glob("**/incoming/*")))

    def sql(self, statement):
        known = {name: self.settings.get(name) for name in ("data_dir", "database_url")}
        with closing(Database(Settings(**known))) as database, database.write() as tx:
            rows = tx.connection.exec_driver_sql(statement)
            return rows.all() if rows.returns_rows else None


class Installation:
    """Roles that share settings. All are killed at the end."""

    def __init__(self, folder, environment=None, **settings):
        self.folder, self.environment, self.settings, self.roles = folder, environment, settings, []

    def role(self, command, *, module="mammoqc_cli", **settings):
        settings = self.settings | settings
        role = Role(command, self.folder, settings, module=module, environment=self.environment)
        self.roles.append(role)
        return role

    def serve(self, **settings):
        return self.role("serve", **settings).start()

    def start(self, *commands, **settings):
        """All at once, as after a power cut."""
        launched = [self.role(command, **settings).launch() for command in commands]
        return [role.ready() for role in launched]

    def use_s3(self, s3):
        prefix = uuid.uuid4().hex
        self.settings |= {"spool": f"s3://{s3.bucket}/{prefix}", "s3_endpoint_url": s3.endpoint}
        self.environment = s3.credentials
        return prefix

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for role in self.roles:
            role.http.close()
            if role.process:
                role.kill()
