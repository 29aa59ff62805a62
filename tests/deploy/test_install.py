"""The chart against a real API server, and the pods that come of it as real processes."""

import json
import shutil
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psycopg
import pytest
import trustme
import yaml

from mammoqc.bundle import read_manifest
from testkit import manual, servers
from testkit.senders import image, to_bytes
from testkit.servers import PATIENCE, program, until

from .containers import Node, port
from .kubernetes import ControlPlane

ADMIN, METRICS = "an-admin-secret-for-tests", "a-metrics-secret-for-tests"
TOKENS = {
    "api-tokens": f"me:admin:{ADMIN}\nprometheus:metrics:{METRICS}\n",
    "metrics-token": METRICS,
}
ON_LOOPBACK = {"allowedAddresses": ["127.0.0.0/8"]}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")).running() as plane:
        yield plane


@pytest.fixture
def namespace(plane):
    return plane.namespace()


@pytest.fixture
def node(namespace, tmp_path):
    with Node(namespace, tmp_path) as node:
        yield node


@pytest.fixture
def webhook():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def succeed(done):
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr  # of Pod Security, an unknown field or an old API


def behind(namespace, service, running):
    """Where a Service leads: the address and port of the pod that it selects."""
    spec = namespace.get("services", f"mammoqc-{service}")["spec"]
    [pod] = namespace.list("pods", labels=spec["selector"])
    role = pod["metadata"]["labels"]["app.kubernetes.io/component"]
    return running[role].address, port(pod, spec["ports"][0]["targetPort"])


def storescu(ds, address, folder, *options):
    (folder / "image.dcm").write_bytes(to_bytes(ds))
    command = [program("storescu", "/usr/bin"), "-aet", "PACS", "-aec", "MAMMOQC", *options]
    command += [*map(str, address), folder / "image.dcm"]
    return subprocess.run(command, capture_output=True, timeout=PATIENCE).returncode


def client(scheme, address, **options):
    url, headers = "{}://{}:{}".format(scheme, *address), {"Authorization": f"Bearer {ADMIN}"}
    return httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, **options)


def test_single_mode_with_tls_and_a_model_on_a_volume(namespace, node, bundle, tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("mammoqc.example.org")
    pems = {"tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
    pems["ca.crt"] = authority.cert_pem
    for name, pem in pems.items():
        pem.write_to_path(tmp_path / name)
    namespace.add_secret("tls", {name: pem.bytes().decode() for name, pem in pems.items()})
    namespace.add_secret("mammoqc", TOKENS)
    namespace.add_claim("models", "ReadWriteOnce")
    shutil.copytree(bundle, node.claim("models") / "v1")
    site = 'Zoë\'s "Van", $(HOME) $$'
    values = {
        "dicom": {**ON_LOOPBACK, "tls": {"secretName": "tls", "requireClientCertificate": True}},
        "http": {"tls": {"secretName": "tls"}},
        "model": {"volume": {"persistentVolumeClaim": {"claimName": "models"}}, "subPath": "v1"},
        "settings": {"SITES": {"ae:PACS": site}, "MAX_BACKLOG": 2_000_000, "MIN_FREE_MB": 0},
    }
    succeed(namespace.helm("install", "single", values))

    pod = node.pod("single")
    running = {"single": node.start(pod)}
    node.probe(pod, running["single"])
    ds, dicom = image(), behind(namespace, "dicom", running)
    trust = ["+cf", tmp_path / "ca.crt"]
    assert storescu(ds, dicom, tmp_path, "+tla", *trust) != 0
    assert (
        storescu(ds, dicom, tmp_path, "+tls", tmp_path / "tls.key", tmp_path / "tls.crt", *trust)
        == 0
    )
    context = ssl.create_default_context(cafile=tmp_path / "ca.crt")
    context.check_hostname = False
    with client("https", behind(namespace, "http", running), verify=context) as api:
        result = api.get(f"/v1/images/{ds.SOPInstanceUID}?wait=60").json()
        assert api.get("/v1/images", headers={"Authorization": ""}).status_code == 401
    assert (result["status"], result["site"]) == ("scored", site)
    assert result["model"] == read_manifest(bundle).id
    assert "unknown_setting" not in running["single"].log

    succeed(namespace.helm("uninstall"))
    assert (node.claim("mammoqc-data") / "mammoqc.db").exists()
    assert (
        "deletionTimestamp"
        not in namespace.get("persistentvolumeclaims", "mammoqc-data")["metadata"]
    )


def test_cluster_mode_with_the_spool_and_model_in_s3(
    namespace, node, bundle, postgresql, s3, model_prefix, webhook, tmp_path
):
    database = postgresql.new_database()
    values = {
        "s3": {"endpointUrl": s3.endpoint},
        "spool": {"s3": f"s3://{s3.bucket}/{namespace.name}"},
        "model": {"s3": f"s3://{s3.bucket}/{model_prefix}"},
        "dicom": ON_LOOPBACK,
        "api": {"replicas": 1},
        "listener": {"replicas": 1},
        "settings": {
            "PACS": None,
            "WEBHOOKS": [f"http://127.0.0.1:{webhook.server_port}/"],
            "MIN_FREE_MB": 0,
        },
        "secretSettings": {"WEBHOOK_SECRET": {"secretName": "mammoqc", "key": "webhook"}},
    }
    with servers.Redis() as redis, ThreadPoolExecutor() as threads:
        urls = {"database-url": database, "redis-url": redis.url, "webhook": "a-key-" * 5}
        namespace.add_secret("mammoqc", TOKENS | urls | s3.credentials)
        installing = threads.submit(namespace.helm, "install", "cluster", values)

        # Nothing else is made until the migration has succeeded.
        until(lambda: installing.done() or namespace.list("pods"))
        assert not installing.done(), installing.result().stderr
        migration = node.pod("migrate")
        node.start(migration).finish()
        with psycopg.connect(database) as connection:
            assert connection.execute("SELECT count(*) FROM images").fetchone() == (0,)
        assert namespace.list("deployments", "apps/v1") == []
        namespace.set_phase(migration, "Succeeded")
        succeed(installing.result())

        pods = {role: node.pod(role) for role in ("api", "listener", "worker")}
        running = {role: node.start(pod) for role, pod in pods.items()}
        for role, pod in pods.items():
            node.probe(pod, running[role])
        ds = image()
        assert storescu(ds, behind(namespace, "dicom", running), tmp_path) == 0
        with client("http", behind(namespace, "http", running)) as api:
            result = api.get(f"/v1/images/{ds.SOPInstanceUID}?wait=60").json()
            assert (result["status"], result["model"]) == ("scored", read_manifest(bundle).id)
            assert set(api.get("/readyz").json()["checks"].values()) == {"ok"}

            [monitor] = namespace.list("servicemonitors", "monitoring.coreos.com/v1")
            [service] = namespace.list(
                "services", labels=monitor["spec"]["selector"]["matchLabels"]
            )
            [endpoint] = monitor["spec"]["endpoints"]
            assert endpoint["port"] == service["spec"]["ports"][0]["name"] == "http"
            token = TOKENS[endpoint["authorization"]["credentials"]["key"]]
            scraped = api.get(endpoint["path"], headers={"Authorization": f"Bearer {token}"})
            assert "\nmammoqc_backlog{priority=" in scraped.text
        until(lambda: any(result["id"] in body for body in webhook.bodies))

    assert "WEBHOOK" not in json.dumps(pods["worker"])
    assert not any("unknown_setting" in container.log for container in running.values())
    for plural, group, field in (
        ("networkpolicies", "networking.k8s.io/v1", "podSelector"),
        ("poddisruptionbudgets", "policy/v1", "selector"),
    ):
        found = {item["metadata"]["name"]: item["spec"] for item in namespace.list(plural, group)}
        assert len(found) == len(pods)
        for role, pod in pods.items():
            [chosen] = namespace.list("pods", labels=found[f"mammoqc-{role}"][field]["matchLabels"])
            assert chosen["metadata"]["uid"] == pod["metadata"]["uid"]


def test_gpu_workers_on_a_shared_claim_scaled_by_an_hpa(namespace, node):
    namespace.add_claim("one-node", "ReadWriteOnce")
    namespace.add_claim("shared", "ReadWriteMany")
    values = {
        "spool": {"s3": "", "existingClaim": "one-node"},
        "migrations": {"enabled": False},
    }
    refused = namespace.helm("install", "cluster", values)
    assert "the claim one-node is ReadWriteOnce, and pods on several nodes" in refused.stderr
    refused = namespace.helm("install", "single", {"persistence": {"existingClaim": "shared"}})
    assert "SQLite is not safe" in refused.stderr

    values["spool"]["existingClaim"] = "shared"
    succeed(namespace.helm("install", "cluster", values))
    values |= {"gpu": {"enabled": True}, "autoscaling": {"kind": "hpa"}}
    succeed(namespace.helm("upgrade", "cluster", values))

    def on_gpus():
        containers = (pod["spec"]["containers"][0] for pod in namespace.list("pods"))
        return [spec for spec in containers if "nvidia.com/gpu" in spec["resources"]["requests"]]

    [worker] = until(on_gpus)
    assert (worker["args"], worker["image"].rpartition(":")[2][-4:]) == (["worker"], "-gpu")
    assert {"name": "MAMMOQC_PROVIDER", "value": "cuda"} in worker["env"]
    [scaler] = namespace.list("horizontalpodautoscalers", "autoscaling/v2")
    assert scaler["spec"]["scaleTargetRef"]["name"] == "mammoqc-worker"


def test_the_namespace_does_refuse_a_pod_that_is_not_restricted(namespace):
    done = namespace.helm("install", "single", {"podSecurityContext": {"runAsNonRoot": False}})
    assert "would violate PodSecurity" in done.stderr

    def refusals():
        sets = namespace.list("replicasets", "apps/v1")
        return [state["message"] for one in sets for state in one["status"].get("conditions", ())]

    assert 'violates PodSecurity "restricted' in until(refusals)[0]
    assert namespace.list("pods") == []


def test_the_manuals_audit_job_is_valid_and_its_pods_are_admitted(namespace):
    job = yaml.safe_load(manual.example("reference/audit.md", "kind: Job"))
    strictly = "?dryRun=All&fieldValidation=Strict"
    namespace.plane.create(namespace.path("jobs", "batch/v1") + strictly, job)
    pod = {"metadata": job["metadata"], "spec": job["spec"]["template"]["spec"]}
    namespace.plane.create(namespace.path("pods") + strictly, pod)
