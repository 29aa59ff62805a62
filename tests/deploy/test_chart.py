"""What `helm template` gives, and what it refuses."""

import json
import re
import subprocess
import tomllib

import pytest
import yaml

from mammoqc_service.settings import Settings
from testkit.servers import program
from testkit.service import ROOT

from .kubernetes import CHART, helm_command


def template(example, changes="", chart=CHART, release="qc"):
    command = helm_command("template", release, chart, "--namespace", "imaging", example=example)
    return subprocess.run(command, input=changes, capture_output=True, text=True)


def render(*arguments, **options):
    """The objects by kind, and then by name."""
    done = template(*arguments, **options)
    assert done.returncode == 0, done.stderr
    found = {}
    for item in filter(None, yaml.safe_load_all(done.stdout)):
        found.setdefault(item["kind"], {})[item["metadata"]["name"]] = item
    return found


@pytest.fixture(scope="module")
def cluster():
    return render("cluster")


def test_the_bare_chart_names_all_that_it_needs_at_once():
    reasons = re.findall(r"^- (\S+) is needed", template(None).stderr, re.M)
    assert reasons == ["apiTokens.secretName", "dicom.allowedAEs", "image.repository"]


SECRET = "{secretName: a, key: b}"
IMPOSSIBLE = {
    "single": {
        "redis: {secretName: a}": "does not use Redis",
        "autoscaling: {enabled: true}": "only one single pod",
        "persistence: {accessMode: ReadWriteMany}": "SQLite is not safe",
        "model: {subPath: a}": "needs model.volume",
        "model: {s3: 's3://a/b'}": "no pod can reach",
        "settings: {PACS: 'A@b:104'}": "no result can reach",
        f"secretSettings: {{STOW_URL: {SECRET}}}": "no result can reach",
        "dicom: {service: {externalTrafficPolicy: Cluster}}": "replaces the sender's address",
        "dicom: {service: {type: ClusterIP, nodePort: 31112}}": "nodePort needs",
        "dicom: {service: {type: NodePort, loadBalancerSourceRanges: ['::1']}}": "Ranges needs",
        "dicom: {tls: {requireClientCertificate: true}}": "needs dicom.tls.secretName",
        "ingress: {enabled: true}": "ingress.host is needed",
        f"{{gpu: {{enabled: true}}, image: {{tag: 'a@sha256:{'0' * 64}'}}}}": "gpu.tag is needed",
        "monitoring: {serviceMonitor: {enabled: true}}": "asks for a token",
        "monitoring: {rules: {enabled: true}}": "need the metrics",
        "settings: {DATABASE_URL: a}": "use the value database",
        "settings: {MAMMOQC_THREADS: 1}": "without MAMMOQC_",
        "settings: {HOST: 127.0.0.1}": "nothing could reach a pod",
        "settings: {HTTP_TLS_CLIENT_CA: /a}": "would stop the kubelet's probes",
        "settings: {HTTP_ALLOWED_ADDRESSES: 192.0.2.1}": "use networkPolicy.httpFrom",
        "settings: {WEBHOOK_SECRET: a}": "is a secret",
        "settings: {WEBHOOKS: 'https://a'}": "needs WEBHOOK_SECRET",
        f"{{settings: {{SITES: a}}, secretSettings: {{SITES: {SECRET}}}}}": "is in both",
        # The schema's
        "single: {replicas: 2}": "replicas",
        "dicom: {allowedAEs: [A_TITLE_THAT_IS_TOO_LONG]}": "allowedAEs",
        "image: {repository: 'example.org/mammoqc:1'}": "repository",
        "secretSettings: {STOW_TOKEN: a-secret}": "STOW_TOKEN",
        "ingres: {enabled: true}": "ingres",
    },
    "cluster": {
        "database: {secretName: ''}": "cannot share SQLite",
        "redis: {secretName: ''}": "Redis wakes",
        "spool: {s3: ''}": "workers read what other pods received",
        "spool: {existingClaim: a}": "not both",
        "model: {volume: {emptyDir: {}}}": "not both",
        "persistence: {existingClaim: a}": "would go unused",
        "networkPolicy: {storageEgress: []}": "no pod can reach",
        "http: {tls: {secretName: a}}": "give serverName",
        "autoscaling: {minReplicas: 9}": "exceeds maxReplicas",
        "autoscaling: {prometheusUrl: ''}": "KEDA reads the backlog",
        "settings: {WORKERS: 2}": "use worker.replicas",
        "autoscaling: {minReplicas: 0}": "minReplicas",
        "disruptionBudget: {maxUnavailable: 0}": "maxUnavailable",
    },
}


@pytest.mark.parametrize(
    ("example", "changes", "reason"),
    [(example, *case) for example, cases in IMPOSSIBLE.items() for case in cases.items()],
)
def test_what_cannot_work_fails_with_the_reason(example, changes, reason):
    done = template(example, changes)
    assert done.returncode == 1
    assert re.search(rf"^- .*{re.escape(reason)}", done.stderr, re.M), done.stderr


def test_the_chart_speaks_only_of_settings_that_exist():
    text = "".join(path.read_text() for path in CHART.glob("templates/*"))
    names = set(re.findall(r'(?:"|\$given\.|settings\.)([A-Z][A-Z0-9_]+[A-Z])\b', text))
    names -= {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HTTPS"}
    assert "WEBHOOK_SECRET" in names
    assert names - {name.upper() for name in Settings.model_fields} == set()


def test_the_chart_is_of_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


def test_rules_dashboards_and_scaling_read_this_installation_alone(cluster, tmp_path):
    [monitor], [rules] = cluster["ServiceMonitor"].values(), cluster["PrometheusRule"].values()
    job = monitor["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
    assert job == "imaging/qc-mammoqc"

    def as_in_compose(item):
        return json.loads(json.dumps(item).replace(job, "mammoqc"))

    source = yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())
    assert as_in_compose(rules["spec"]) == source
    [files] = cluster["ConfigMap"].values()
    boards = [json.loads(text) for text in files["data"].values()]
    sources = sorted(ROOT.glob("deploy/grafana/dashboards/*.json"))
    for board, path in zip(boards, sources, strict=True):
        linked = path.read_text().replace("http://localhost:8000", "https://mammoqc.example.org")
        assert as_in_compose(board["panels"]) == json.loads(linked)["panels"]
        assert len(board["uid"]) <= 40  # Grafana's limit

    [scaler] = cluster["ScaledObject"].values()
    query = scaler["spec"]["triggers"][0]["metadata"]["query"]
    everything = json.dumps([rules["spec"], boards, query])
    assert set(re.findall(r'job=\\"(.*?)\\"', everything)) == {job}
    assert "localhost:8000" not in everything

    # Two API pods report one backlog of 7, and another installation has its own.
    waiting = [(job, "a", "live", 3), (job, "b", "live", 3), (job, "a", "bulk", 4)]
    waiting += [(job, "b", "bulk", 4), ("other", "c", "live", 100)]
    series = [
        {"series": f'mammoqc_backlog{{job="{of}",pod="{pod}",priority="{rank}"}}', "values": str(n)}
        for of, pod, rank, n in waiting
    ]
    expected = {"expr": query, "eval_time": "0s", "exp_samples": [{"labels": "{}", "value": 7}]}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rules["spec"]))
    (tmp_path / "test.yml").write_text(
        yaml.safe_dump({"rule_files": ["rules.yml"], "tests": [test]})
    )
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "test.yml"], check=True)


def test_workers_take_no_calls_and_reach_no_pacs(cluster):
    def ports(role, direction):
        rules = cluster["NetworkPolicy"][f"qc-mammoqc-{role}"]["spec"].get(direction, ())
        return {port["port"] for rule in rules for port in rule["ports"]}

    roles = ("api", "listener", "worker", "migrate")
    assert [ports(role, "ingress") for role in roles] == [{8000}, {11112}, set(), set()]
    assert [104 in ports(role, "egress") for role in roles] == [True, True, False, False]
    assert all({53, 5432} <= ports(role, "egress") for role in roles)


def test_every_pod_reaches_openshifts_dns_and_nothing_else_on_its_port(cluster):
    dns = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "openshift-dns"}}}
    for policy in cluster["NetworkPolicy"].values():
        rules = policy["spec"]["egress"]
        peers = [rule["to"] for rule in rules if {"protocol": "UDP", "port": 5353} in rule["ports"]]
        assert peers == [[dns]]


def test_the_packaged_chart_stands_alone(cluster, tmp_path):
    subprocess.run([program("helm"), "package", CHART, "--destination", tmp_path], check=True)
    [archive] = tmp_path.glob("*.tgz")
    assert render("cluster", chart=archive) == cluster
    lint = helm_command("lint", "--strict", archive, example="cluster")
    subprocess.run(lint, input="", check=True)


def test_long_release_names_give_short_and_distinct_names():
    first, second = (render("cluster", release="x" * 52 + end)["Service"].keys() for end in "ab")
    assert not first & second
    assert max(map(len, first)) <= 63


def test_a_pod_has_time_to_drain():
    [deployment] = render("single", "settings: {DRAIN_SECONDS: 100.5}")["Deployment"].values()
    assert deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] > 201


def containers(objects):
    deployments = objects["Deployment"].items()
    return {name: one["spec"]["template"]["spec"]["containers"][0] for name, one in deployments}


def test_listeners_stay_in_their_service_while_the_spool_is_away(cluster):
    listener = containers(cluster)["qc-mammoqc-listener"]
    assert listener["readinessProbe"]["httpGet"]["path"] == "/healthz"


@pytest.mark.parametrize(("example", "role"), [("single", "single"), ("cluster", "api")])
def test_maintenance_leaves_one_idle_pod_with_the_roles_settings_and_volumes(example, role):
    usual, stopped = render(example), render(example, "maintenance: true")
    name = f"qc-mammoqc-{role}"
    replicas = {name: one["spec"]["replicas"] for name, one in stopped["Deployment"].items()}
    assert {name: count for name, count in replicas.items() if count} == {name: 1}
    assert not {"Job", "ScaledObject", "HorizontalPodAutoscaler"} & stopped.keys()
    idle, busy = containers(stopped)[name], containers(usual)[name]
    assert (idle["env"], idle["volumeMounts"]) == (busy["env"], busy["volumeMounts"])
    assert not {"args", "startupProbe", "livenessProbe", "readinessProbe"} & idle.keys()
