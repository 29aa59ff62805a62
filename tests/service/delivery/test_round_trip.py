"""`mammoqc serve` between a real Orthanc and the manual's own examples."""

import json
import os
import re
import subprocess
import sys
from collections import Counter

import httpx
import numpy as np
import pytest
from pydicom import uid

from testkit.destinations import SECRET, check_conformance, tarpit
from testkit.images import dataset
from testkit.orthanc import Orthanc
from testkit.senders import image, store, to_bytes
from testkit.servers import free_port, kill_tree, until
from testkit.service import ROOT, Installation

# Orthanc keeps one copy of an instance however often it comes, so it is made to log each arrival.
LOG_ARRIVALS = """
function ReceivedInstanceFilter(dicom, origin)
  print('arrived ' .. dicom.SOPInstanceUID)
  return true
end
"""


def example(page, language):
    text = (ROOT / "docs/reference" / page).read_text()
    [code] = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    return code


def blank(**attributes):
    """Any model flags it as a fault."""
    return dataset(np.zeros((320, 256), np.uint8), StudyDate=image().StudyDate, **attributes)


@pytest.fixture(scope="module")
def pacs():
    with Orthanc(forward_to="MAMMOQC", lua=LOG_ARRIVALS) as pacs:
        yield pacs


@pytest.fixture(scope="module")
def service(tmp_path_factory, bundle, pacs):
    settings = {"study_quiet_seconds": 3600, "delivery_max_wait_seconds": 1, "pacs": pacs.address}
    with Installation(tmp_path_factory.mktemp("round-trip"), model=bundle, **settings) as site:
        service = site.serve(log_level="debug")
        pacs.add_modality("MAMMOQC", service.dicom_port)
        yield service


def forward(pacs, service, **patient):
    """Store a study in Orthanc, and give it once mammoqc has scored it."""
    shared = {"StudyInstanceUID": uid.generate_uid(), **patient}
    views = [{"ImageLaterality": s, "ViewPosition": v} for s in "RL" for v in ("CC", "MLO")]
    pacs.add(blank(**shared, **views[0]), *(image(**shared, **view) for view in views[1:]))
    return wait_for(service, shared["StudyInstanceUID"], {"scored": 4})


def wait_for(service, study, counts):
    until(lambda: service.http.get(f"/v1/studies/{study}").json().get("counts") == counts)
    return service.http.get(f"/v1/studies/{study}").json()


def end_the_quiet_time(service):
    service.sql("UPDATE images SET received_at = datetime(received_at, '-2 hours')")
    service.sql("UPDATE studies SET quiet_since = datetime(quiet_since, '-2 hours')")


def deliveries(service, **filters):
    return service.http.get("/v1/deliveries", params=filters).raise_for_status().json()["items"]


@pytest.mark.parametrize(
    ("down", "character_set", "name"),
    [
        (False, "ISO_IR 100", "Müller-Lefèvre^Zoë"),
        (True, ["", "ISO 2022 IR 87"], "Yamada^Hanako=山田^花子=やまだ^はなこ"),
    ],
)
def test_the_objects_arrive_back_in_the_study_once(
    pacs, service, tmp_path, down, character_set, name
):
    study = forward(
        pacs, service, SpecificCharacterSet=character_set, PatientName=name, PatientID=f"id-{down}"
    )
    study_uid, flagged = study["study_instance_uid"], sum(i["flagged"] for i in study["images"])
    assert (study["complete"], study["missing_views"]) == (False, [])
    if down:
        pacs.stop()
    end_the_quiet_time(service)
    if down:
        until(lambda: service.metric("deliveries_total", outcome="unreachable") >= 2)
        [destination] = service.http.get("/v1/destinations").json()
        assert (destination["waiting"], destination["error"]) == (2 + flagged, "no connection")
        pacs.start()

    # Orthanc forwards our objects to us, and then the whole study again.
    counts = {"scored": 4, "skipped": 2 + flagged}
    wait_for(service, study_uid, counts)
    pacs.send("MAMMOQC", pacs.find("Study", StudyInstanceUID=study_uid))
    end_the_quiet_time(service)
    until(lambda: service.metric("open_studies") == service.metric("outbox") == 0)
    study = wait_for(service, study_uid, counts)
    assert (study["complete"], study["revision"]) == (True, 1)

    assert len(pacs.find("Study", StudyInstanceUID=study_uid)) == 1  # so under the same patient
    every = pacs.instances(StudyInstanceUID=study_uid)
    assert Counter(ds.Modality for ds in every) == {"MG": 4, "SR": 1, "KO": 1, "OT": flagged}
    ours, log = [ds for ds in every if ds.Modality != "MG"], (pacs.folder / "log").read_text()
    listed = deliveries(service, study_instance_uid=study_uid, state="delivered")
    assert {item["uid"] for item in listed} == {ds.SOPInstanceUID for ds in ours}
    for ds in ours:
        assert log.count(f"arrived {ds.SOPInstanceUID}\n") == 1
        assert (ds.SpecificCharacterSet, ds.PatientName) == (character_set, name)
        [id] = pacs.find(SOPInstanceUID=ds.SOPInstanceUID)
        check_conformance(pacs.file(id), tmp_path)
    assert not re.search(f"Lef|Yamada|id-{down}|{study_uid}", service.log)


def test_an_operator_sees_retries_and_cancels_what_is_stuck(pacs, service):
    pacs.stop()
    try:
        ds = blank()
        assert store(service.dicom_port, ds) == 0
        end_the_quiet_time(service)
        until(lambda: any(item["error"] for item in deliveries(service, state="waiting")))
        rest = "SET due_at = '2999-01-01 00:00:00'"  # a backoff that only a retry can end
        until(lambda: service.sql(f"UPDATE destinations {rest} WHERE lease IS NULL RETURNING name"))
        service.sql(f"UPDATE outbox {rest} WHERE due_at IS NOT NULL")
    finally:
        pacs.start()
    capture, key, report = deliveries(service, state="waiting", destination="pacs")
    page = service.http.get("/v1/deliveries?limit=1").json()
    assert deliveries(service, limit=1, cursor=page["next_cursor"])[0]["id"] == key["id"]

    assert service.http.delete(f"/v1/deliveries/{key['id']}").json() == {"cancelled": 1}
    assert service.http.post(f"/v1/deliveries/{key['id']}/retry").status_code == 409
    assert service.http.post("/v1/deliveries/999999/retry").status_code == 404
    assert service.http.post(f"/v1/deliveries/{report['id']}/retry").status_code == 202
    until(lambda: len(deliveries(service, state="waiting")) == 1)
    assert service.http.delete("/v1/deliveries?destination=other").json() == {"cancelled": 0}
    assert service.http.post("/v1/deliveries/retry?destination=pacs").json() == {"retried": 1}
    until(lambda: not deliveries(service, state="waiting"))
    arrived = {each.SOPInstanceUID for each in pacs.instances(StudyInstanceUID=ds.StudyInstanceUID)}
    assert arrived == {report["uid"], capture["uid"]}
    actions = {entry["action"] for entry in service.http.get("/v1/audit").json()["items"]}
    assert {"deliver", "retry_delivery", "cancel_delivery"} <= actions


def test_the_manuals_examples_work_while_another_destination_hangs(site, tmp_path):
    pipeline, port = example("webhooks.md", "python"), free_port()
    assert len([line for line in pipeline.splitlines() if line]) <= 10
    (tmp_path / "pipeline.py").write_text(pipeline)
    with (tmp_path / "output").open("w") as output:
        receiver = subprocess.Popen(
            [sys.executable, "-u", "-m", "uvicorn", "pipeline:app", "--port", str(port)],
            env=os.environ | {"MAMMOQC_WEBHOOK_SECRET": SECRET},
            cwd=tmp_path,
            stdout=output,
            stderr=output,
        )
    recipe = json.loads(example("pacs.md", "json"))
    [[name, modality]] = recipe["DicomModalities"].items()
    modality["Port"], url = free_port(), f"http://127.0.0.1:{port}/mammoqc"
    options = {"lua": example("pacs.md", "lua"), "DicomModalities": {name: modality}}
    try:
        with Orthanc(**options) as pacs, tarpit(b"\x02\0\0\0\xff\xff") as hanging:
            service = site.serve(
                dicom_port=modality["Port"],
                study_quiet_seconds=1,
                pacs=f"SLOW@127.0.0.1:{hanging}",
                stow_url=pacs.dicomweb_url,
                webhooks=url,
                webhook_secret=SECRET,
                delivery_timeout_seconds=3600,
            )
            pacs.add(ds := blank(SpecificCharacterSet="ISO_IR 192", PatientName="山田^花子"))
            line = f"hold {ds.StudyInstanceUID}"
            until(lambda: line in (tmp_path / "output").read_text())
            until(lambda: service.metric("deliveries_total", outcome="delivered") == 5)
            assert [each.PatientName for each in pacs.instances()] == ["山田^花子"] * 4
            assert service.post(to_bytes(image())).json()["status"] == "scored"
            assert service.metric("received_total") == 2  # the recipe sends nothing of ours back
            assert service.metric("outbox", destination="pacs") >= 3
            assert service.stop() == 0

        forged = {"type": "study.completed", "data": {"study_instance_uid": "1", "outcome": "pass"}}
        assert httpx.post(url, json=forged, trust_env=False).is_error
    finally:
        kill_tree(receiver)
