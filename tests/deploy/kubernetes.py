"""A real Kubernetes control plane on loopback. It has no node: see `containers` for that part."""

import secrets
import ssl
import subprocess
import uuid
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import trustme
import yaml

from testkit.servers import PATIENCE, Server, free_port, program, until

CHART = Path(__file__).parents[2] / "helm" / "mammoqc"
EXAMPLES = CHART.parent / "examples"
# Known by name only: their operators' own schemas are not at hand.
CUSTOM_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
}


def helm_command(*arguments, example=None):
    """It reads further values from its standard input."""
    files = ["--values", EXAMPLES / f"{example}.yaml"] if example else []
    return [program("helm"), *arguments, *files, "--values", "-"]


class _Program(Server):
    def __init__(self, name, **options):
        super().__init__()
        self._name, self._options = name, options

    def command(self):
        options = (f"--{name.replace('_', '-')}={value}" for name, value in self._options.items())
        return [program(self._name), *options]

    def answers(self):
        return True  # whatever needs it waits for it

    def alive(self):
        return self._started()


class ControlPlane:
    def __init__(self, folder):
        self.port, self._folder, self._token = free_port(), folder, secrets.token_hex()
        url, authority = f"https://127.0.0.1:{self.port}", trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
        certificate.private_key_pem.write_to_path(folder / "key.pem")
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        cluster = {"server": url, "certificate-authority": str(folder / "ca.pem")}
        self.kubeconfig = folder / "kubeconfig"
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))
        self.http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=folder / "ca.pem"),
            timeout=PATIENCE,
            trust_env=False,
        )

    @contextmanager
    def running(self):
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        key = self._folder / "key.pem"
        with self.http, ExitStack() as stack:
            stack.enter_context(
                _Program(
                    "etcd",
                    listen_client_urls=etcd,
                    advertise_client_urls=etcd,
                    listen_peer_urls=peer,
                    initial_advertise_peer_urls=peer,
                    initial_cluster=f"default={peer}",
                )
            )
            api = stack.enter_context(
                _Program(
                    "kube-apiserver",
                    etcd_servers=etcd,
                    bind_address="127.0.0.1",
                    advertise_address="127.0.0.1",
                    endpoint_reconciler_type="none",  # the others refuse loopback
                    secure_port=self.port,
                    tls_cert_file=self._folder / "cert.pem",
                    tls_private_key_file=key,
                    token_auth_file=self._folder / "tokens.csv",
                    authorization_mode="RBAC",
                    service_cluster_ip_range="10.96.0.0/24",
                    service_account_issuer="https://kubernetes.default.svc",
                    service_account_key_file=key,
                    service_account_signing_key_file=key,
                )
            )
            until(lambda: api.alive() and self._ready(), ignore=httpx.TransportError)
            stack.enter_context(
                _Program(
                    "kube-controller-manager",
                    kubeconfig=self.kubeconfig,
                    controllers="deployment,replicaset,job,serviceaccount,disruption",
                    leader_elect="false",
                    secure_port=0,
                )
            )
            for kind, version in CUSTOM_KINDS.items():
                self._define(kind, *version.split("/"))
            yield self

    def namespace(self):
        """A new one, which admits only pods of the restricted Pod Security Standard."""
        name = f"test-{uuid.uuid4().hex[:8]}"
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        self.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        namespace = Namespace(self, name)
        until(lambda: namespace.list("serviceaccounts"))
        return namespace

    def create(self, path, body):
        answer = self.http.post(path, json=body)
        assert answer.is_success, answer.text

    def _ready(self):
        return self.http.get("/readyz").is_success

    def _define(self, kind, group, version):
        plural = f"{kind.lower()}s"
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        served = {"served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, **served}],
        }
        self.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            {"metadata": {"name": f"{plural}.{group}"}, "spec": spec},
        )


class Namespace:
    def __init__(self, plane, name):
        self.plane, self.name = plane, name

    def path(self, plural, group=None):
        return f"/{f'apis/{group}' if group else 'api/v1'}/namespaces/{self.name}/{plural}"

    def list(self, plural, group=None, labels=None):
        selector = ",".join(f"{name}={value}" for name, value in (labels or {}).items())
        answer = self.plane.http.get(self.path(plural, group), params={"labelSelector": selector})
        return answer.raise_for_status().json()["items"]

    def get(self, plural, name):
        return self.plane.http.get(f"{self.path(plural)}/{name}").raise_for_status().json()

    def add_secret(self, name, texts):
        data = {key: b64encode(text.encode()).decode() for key, text in texts.items()}
        self.plane.create(self.path("secrets"), {"metadata": {"name": name}, "data": data})

    def add_claim(self, name, mode):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        body = {"metadata": {"name": name}, "spec": spec}
        self.plane.create(self.path("persistentvolumeclaims"), body)

    def set_phase(self, pod, phase):
        self.plane.http.patch(
            f"{self.path('pods')}/{pod['metadata']['name']}/status",
            json={"status": {"phase": phase}},
            headers={"Content-Type": "application/merge-patch+json"},
        ).raise_for_status()

    def helm(self, verb, example=None, values=None):
        """Install, upgrade or uninstall the release `mammoqc`."""
        command = [program("helm"), verb, "mammoqc"]
        if verb != "uninstall":
            command = helm_command(verb, "mammoqc", CHART, example=example)
        command += ["--kubeconfig", self.plane.kubeconfig, "--namespace", self.name]
        command += ["--timeout", f"{PATIENCE}s"]
        text = yaml.safe_dump(values or {})
        return subprocess.run(command, input=text, capture_output=True, text=True)
