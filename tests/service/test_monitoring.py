"""A real Prometheus scrapes a running service, and answers the dashboards' queries."""

import json
import math
import re
import runpy
import subprocess
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pytest
import yaml

from testkit.images import dataset, phantom
from testkit.senders import image, to_bytes
from testkit.servers import Server, program, until
from testkit.service import ROOT, Installation

PROMETHEUS, GRAFANA = ROOT / "deploy/prometheus", ROOT / "deploy/grafana"
RULES = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())["groups"]
ALERTS = {rule["alert"] for group in RULES for rule in group["rules"] if "alert" in rule}
DASHBOARDS = {path.name: path.read_text() for path in GRAFANA.glob("dashboards/*.json")}
PANELS = {p["title"]: p for text in DASHBOARDS.values() for p in json.loads(text)["panels"]}
VARIABLES = {"__range": "1h", "__range_s": "3600", "__rate_interval": "5m"}
SECRETS = {name: name * 8 for name in ("admin", "scraper", "reader")}
ODD_SITE = 'St. "Anne\'s" & Co (West)'


class Prometheus(Server):
    """With the shipped configuration, but quicker, and with the service under two names."""

    def __init__(self, port):
        super().__init__()
        config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
        config["global"] = dict.fromkeys(config["global"], "1s")
        config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        job["authorization"]["credentials_file"] = str(self.folder / "token")
        job["static_configs"] = [
            {"targets": [f"127.0.0.1:{port}"], "labels": {"instance": name}} for name in "ab"
        ]
        job["scrape_interval"] = "2s"
        (self.folder / "token").write_text(SECRETS["scraper"] + "\n")
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False)
        self.http.timeout = 60

    def command(self):
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        return [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{self.port}"]

    def answers(self):
        return self.http.get("/-/ready").is_success

    def query(self, text, site=".*"):
        values = VARIABLES | {"site": site, "device": ".*"}
        text = re.sub(r"\$(\w+)", lambda found: values[found[1]], text)
        answer = self.http.post("/api/v1/query", data={"query": text}).json()
        assert answer["status"] == "success", answer
        return [(one["metric"], float(one["value"][1])) for one in answer["data"]["result"]]

    def panel(self, title, *labels, target=0, **variables):
        found = self.query(PANELS[title]["targets"][target]["expr"], **variables)
        return {tuple(metric[label] for label in labels): value for metric, value in found}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def service(tmp_path_factory, bundle):
    scopes = {"admin": "admin", "scraper": "metrics", "reader": "read"}
    tokens = ",".join(f"{name}:{scopes[name]}:{SECRETS[name]}" for name in SECRETS)
    with (
        HTTPServer(("127.0.0.1", 0), Receiver) as receiver,
        Installation(tmp_path_factory.mktemp("monitored"), model=bundle) as installation,
    ):
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        hook = f"http://127.0.0.1:{receiver.server_port}/"
        settings = {"webhooks": hook, "webhook_secret": "s" * 32, "study_quiet_seconds": 0}
        role = installation.serve(api_tokens=tokens, **settings)
        role.http.headers["Authorization"] = f"Bearer {SECRETS['admin']}"
        yield role
        receiver.shutdown()


@pytest.fixture(scope="module")
def prometheus(service):
    """Once a device has shifted, and each kind of result has come."""

    def send(seed, site, device, pixels=lambda plain: plain, **more):
        view = ("CC", "MLO")[seed % 2]
        facts = {"InstitutionName": site, "DeviceSerialNumber": device, "ViewPosition": view}
        facts |= {"OrganDose": (10 + seed % 7) / 1000, "CompressionPressure": 8 + seed % 5, **more}
        facts |= {"OperatorsName": "Hidden^Hana"}
        ds = dataset(pixels(phantom(seed, view, (320, 256))).astype(np.uint8), **facts)
        service.post(to_bytes(ds), wait=0).raise_for_status()

    def implanted(pixels):
        pixels[120:230, :70] = 255
        return pixels

    # Counted long ago, so no part of the dashboards' time range.
    labels = json.dumps(["North", "Test Phantom A", "CC", "scored", "pass"])
    service.sql(f"INSERT INTO counters (name, labels, value) VALUES ('images', '{labels}', 1000)")
    send(100, ODD_SITE, "B", implanted)  # before Prometheus has ever scraped
    with Prometheus(service.settings["http_port"]) as prometheus:
        until(lambda: len(prometheus.query("mammoqc_database_up")) == 2)
        for seed in range(101, 104):
            send(seed, ODD_SITE, "B", StudyInstanceUID="1.2.3")  # with two MLO views
        for seed in range(15):
            send(seed, "North", "A")
        for seed in range(15, 40):
            send(seed, "North", "A", lambda plain: plain // 2)
        send(40, "North", "C", implanted)
        service.post(to_bytes(image(PresentationIntentType="FOR PROCESSING")))
        service.post(to_bytes(image())[:-999])
        service.http.get("/v1/images", headers={"Authorization": "Bearer wrong"})
        until(lambda: not service.metric("backlog"))
        until(lambda: not service.sql("SELECT * FROM drift_samples WHERE watched IS NULL"))
        until(lambda: service.metric("deliveries_total") and not service.metric("open_studies"))
        service.sql(  # these phantoms are too small to show a dead column
            "INSERT INTO defects (image, site_label, device_label, seen_at, kind, place) "
            "SELECT seq, site, device, received_at, 'column', '9' FROM images WHERE site = 'North'"
        )
        ((_, now),) = prometheus.query("vector(time())")
        until(lambda: len(prometheus.query(f"timestamp(mammoqc_workers) > {now}")) == 2)
        yield prometheus


def test_every_query_of_every_panel_returns_data(prometheus):
    for title, panel in PANELS.items():
        for target in panel["targets"]:
            found = prometheus.query(target["expr"])
            assert any(not math.isnan(value) for _, value in found), title
            assert all("none" not in labels.values() for labels, _ in found), title
            named = json.dumps([target.get("legendFormat"), panel["fieldConfig"]["defaults"]])
            used = set(re.findall(r"(?:\{\{|labels\.|fields\.)(\w+)", named))
            assert not any(labels and used - labels.keys() for labels, _ in found), title


def test_the_flag_rates_are_the_database_s(prometheus, service):
    def rates(*columns, where="1"):
        select = ", ".join([*columns, "avg(flagged)"])
        group = f"GROUP BY {', '.join(columns)}" if columns else ""
        rows = service.sql(f"SELECT {select} FROM images WHERE status='scored' AND {where} {group}")
        return pytest.approx({tuple(row[:-1]): row[-1] for row in rows})

    assert 0 < prometheus.panel("Flag rate")[()] < 1
    assert prometheus.panel("Flag rate") == rates()
    assert prometheus.panel("Flag rate", site="North") == rates(where="site = 'North'")
    assert prometheus.panel("Flag rate by site", "site") == rates("site")
    assert prometheus.panel("Flag rate by view", "view") == rates("view")
    assert prometheus.panel("Flag rate by device", "site", "device") == rates("site", "device")
    assert prometheus.panel("Devices", "site", "device", target=1) == rates("site", "device")

    scored = service.results(status="scored")
    best = [result["hints"][0]["category"] for result in scored if result["flagged"]]
    by_category = prometheus.panel("Flag rate by category", "category")
    assert {name: rate for (name,), rate in by_category.items() if rate} == pytest.approx(
        {name: best.count(name) / len(scored) for name in best}
    )
    assert prometheus.panel("Images scored") == {(): len(scored)} == {(): 45}
    assert prometheus.panel("Images failed") == {(): 1}
    below = prometheus.panel("Scores", "le")
    assert below == {(le,): sum(r["score"] <= float(le) for r in scored) for (le,) in below}


def test_the_clinic_s_figures_are_the_results(prometheus, service):
    scored = service.results(status="scored")
    grades = Counter((result["grade"] or "none",) for result in scored)
    assert prometheus.panel("Grades", "grade") == grades
    assert sum(prometheus.panel("Repeats by reason", "reason").values()) == 1
    assert prometheus.panel("Repeated") == {(): pytest.approx(1 / len(scored))}

    def by_device(value):
        found = defaultdict(list)
        for result in scored:
            found[result["site"], result["device"]].append(value(result))
        return pytest.approx({device: np.mean(values) for device, values in found.items()})

    def column(target):
        return prometheus.panel("Quality by device", "site", "device", target=target)

    assert column(1) == by_device(lambda result: result["grade"] in ("perfect", "good"))
    assert column(5) == by_device(lambda result: result["measurements"]["pressure_kpa"])
    assert column(6) == by_device(lambda result: result["acquisition"]["dose_mgy"])
    rates = prometheus.panel("Unmet checks", "check")
    for name in {name for result in scored for name in result["checks"]}:
        told = [c["met"] for r in scored if (c := r["checks"].get(name)) and c["met"] is not None]
        assert rates.get((name,)) == (pytest.approx(1 - np.mean(told)) if told else None)
    assert "Hidden" not in service.http.get("/metrics").text


def test_every_rule_reads_series_that_exist(prometheus):
    for rule in (rule for group in RULES for rule in group["rules"]):
        for name in re.findall(r"(mammoqc[\w:]+)\{", rule["expr"]):
            until(lambda name=name: prometheus.query(name), 20)


def test_a_shift_raises_its_alert_until_it_is_accepted(prometheus, service):
    ((alert, _),) = until(lambda: prometheus.query('ALERTS{alertname="MammoqcDeviceShifted"}'))
    assert (alert["site"], alert["device"]) == ("North", "Test Phantom A")
    devices = {one["device"][-1]: one for one in service.http.get("/v1/devices").json()["items"]}
    states = {name: one["state"] for name, one in devices.items()}
    assert states == {"A": "shifted", "B": "new", "C": "new"}
    assert devices["A"]["movements"]["brightness"] < -2

    url = f"/v1/devices/{devices['A']['id']}"
    reader = {"Authorization": f"Bearer {SECRETS['reader']}"}
    assert service.http.post(f"{url}/accept", headers=reader).status_code == 403
    assert service.http.delete(url, headers=reader).status_code == 403
    assert service.http.post(f"{url}/accept").json()["state"] == "learning"
    assert service.metric("drift", condition="shifted") == 0
    assert [service.http.delete(url).status_code for _ in range(2)] == [204, 404]
    actions = {entry["action"] for entry in service.http.get("/v1/audit").json()["items"]}
    assert {"accept_device", "forget_device"} <= actions


def test_the_docs_name_every_metric(service):
    docs = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    names = re.findall(r"^# TYPE (\w+)", service.http.get("/metrics").text, re.MULTILINE)
    assert len(names) > 20
    assert [n for n in names if f"`{n}`" not in docs and not n.endswith("_created")] == []


def test_each_alert_is_tested_both_ways_and_has_a_runbook_entry():
    cases = PROMETHEUS / "rules.test.yml"
    run = subprocess.run([program("promtool"), "test", "rules", cases], capture_output=True)
    assert run.returncode == 0, (run.stdout + run.stderr).decode()
    tests = yaml.safe_load(cases.read_text())["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == ALERTS
    assert {check["alertname"] for check in checks if not check.get("exp_alerts")} == ALERTS
    runbook = (ROOT / "docs/reference/runbook.md").read_text()
    assert set(re.findall(r"^## (\w+)$", runbook, re.MULTILINE)) == ALERTS


def test_the_dashboards_are_as_their_script_writes_them():
    assert runpy.run_path(str(GRAFANA / "build.py"))["files"]() == DASHBOARDS
