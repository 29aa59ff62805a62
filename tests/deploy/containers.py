"""Stands in for a container engine: runs a container's command and variables as a process.

Each container has a loopback address of its own, so its ports are those of the manifest. Its
mounts are folders, whose names replace the mount points in its arguments and variables.
"""

import os
import random
import ssl
import subprocess
import sys
import tempfile
from base64 import b64decode
from pathlib import Path

import httpx

from testkit.servers import PATIENCE, kill_tree, until


def new_address():
    return "127." + ".".join(str(random.SystemRandom().randint(2, 254)) for _ in range(3))


class Container:
    def __init__(self, folder, arguments, variables, mounts):
        def moved(text):
            for point, source in mounts.items():
                if Path(text).is_relative_to(point):
                    return str(source / Path(text).relative_to(point))
            assert not text.startswith("/"), f"{text} is on no volume"
            return text

        self.address = new_address()
        self._log = Path(tempfile.mkdtemp(dir=folder)) / "log"
        environment = {name: moved(text) for name, text in variables.items()}
        if environment.get("MAMMOQC_HOST") == "0.0.0.0":
            environment["MAMMOQC_HOST"] = self.address
        environment |= {"PATH": os.environ["PATH"], "TMPDIR": moved("/tmp"), "HOME": os.devnull}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "mammoqc_cli", *map(moved, arguments)],
                env=environment,
                stdout=log,
                stderr=log,
                cwd=self._log.parent,
            )

    @property
    def log(self):
        return self._log.read_text()

    def finish(self):
        assert self.process.wait(PATIENCE) == 0, self.log

    def wait_for(self, condition):
        def met():
            assert self.process.poll() is None, self.log
            return condition()

        return until(met, ignore=httpx.TransportError)

    def kill(self):
        kill_tree(self.process)


class Node:
    """Runs the pods of a namespace, as the API server has admitted them."""

    def __init__(self, namespace, folder):
        self._namespace, self._folder, self._containers = namespace, folder, []

    def claim(self, name):
        self._namespace.get("persistentvolumeclaims", name)
        (self._folder / name).mkdir(exist_ok=True)
        return self._folder / name

    def pod(self, role):
        labels = {"app.kubernetes.io/component": role}
        return until(lambda: self._namespace.list("pods", labels=labels))[0]

    def start(self, pod):
        volumes = {volume["name"]: self._volume(volume) for volume in pod["spec"]["volumes"]}
        for spec in pod["spec"].get("initContainers", ()):
            self._start(spec, volumes).finish()
        [spec] = pod["spec"]["containers"]
        return self._start(spec, volumes)

    def probe(self, pod, container):
        """Wait until all three probes pass. Like the kubelet, this verifies no certificate."""
        [spec] = pod["spec"]["containers"]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with httpx.Client(verify=context, trust_env=False, timeout=PATIENCE) as client:
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                get = spec[kind]["httpGet"]
                url = f"{get['scheme']}://{container.address}:{port(pod, get['port'])}{get['path']}"
                container.wait_for(lambda url=url: client.get(url).is_success)

    def _start(self, spec, volumes):
        variables = {variable["name"]: self._value(variable) for variable in spec["env"]}
        mounts = {
            mount["mountPath"]: volumes[mount["name"]] / mount.get("subPath", "")
            for mount in spec["volumeMounts"]
        }
        self._containers.append(Container(self._folder, spec["args"], variables, mounts))
        return self._containers[-1]

    def _value(self, variable):
        if "value" in variable:
            return variable["value"].replace("$$", "$")
        reference = variable["valueFrom"]["secretKeyRef"]
        return self._secret(reference["name"])[reference["key"]]

    def _volume(self, volume):
        if claim := volume.get("persistentVolumeClaim"):
            return self.claim(claim["claimName"])
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        if "emptyDir" not in volume:
            for name, text in self._secret(volume["secret"]["secretName"]).items():
                (folder / name).write_text(text)
        return folder

    def _secret(self, name):
        data = self._namespace.get("secrets", name)["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for container in self._containers:
            container.kill()


def port(pod, name):
    [spec] = pod["spec"]["containers"]
    return next(port["containerPort"] for port in spec["ports"] if port["name"] == name)
