"""Who sees whose figures."""

import pytest

from testkit.programme import NOON, graded, unmet

pytestmark = pytest.mark.parametrize("database_url", [None])
PERIOD = {"since": "2024-01-01", "until": "2024-12-31"}
BY_PERSON = [
    "quality?by=operator",
    "quality?operator=Ben Ray",
    "overview?by=operator",
    "overview?operator=Ben Ray",
    "studies?operator=Ben Ray",
    "quality/images?operator=Ben Ray",
    "quality/labels.csv?operator=Ben Ray",
    "quality/actions",
    "quality/operators",
    *(f"quality/{name}?since=2024-01-01&until=2024-12-31" for name in ("records", "report.html")),
]
GENERAL = ["quality", "quality/choices", "quality/images", "studies", "quality/labels.csv"]


@pytest.fixture
def taken(programme):
    """Ann's sign-in is linked to her, and Ben's to nobody."""
    found = {name: programme.take(name, unmet("dose")) for name in ("Ann Lee", "AL", "Ben Ray")}
    lead = programme.client("lead")
    lead.put("quality/spellings", json={"spelling": "AL", "operator": "Ann Lee"})
    lead.put("quality/sign-ins", json={"sign_in": "token:ann", "operator": "Ann Lee"})
    for name, uids in found.items():
        lead.post("quality/actions", json={"kind": "feedback", "operator": name, "text": "Seen."})
        lead.put(f"quality/images/{uids[0]}/assessment", json={"note": f"Tell {name}."})
    return found


def test_figures_by_person_need_their_own_scope(programme, taken):
    for name in ("reader", "reviewer", "inspector"):
        client = programme.client(name)
        statuses = {client.get(path).status_code for path in BY_PERSON}
        assert statuses == ({200} if name == "inspector" else {403}), name
    reader = programme.client("reader")
    for path in (*GENERAL, f"quality/images/{taken['Ben Ray'][0]}/study"):
        assert "Ben Ray" not in reader.get(path).raise_for_status().text
    assert reader.get(f"quality/images/{taken['AL'][0]}/preview").status_code == 403


def test_a_radiographer_sees_her_own_beside_the_programme_and_nothing_else(programme, taken):
    ann, hers, his = programme.client("ann"), taken["AL"][0], taken["Ben Ray"][0]
    answer = ann.get("quality").json()
    assert (answer["total"]["images"], answer["programme"]["images"]) == (8, 12)
    for path in (*GENERAL, "quality?by=operator", "overview?by=operator", "quality/actions"):
        assert "Ben Ray" not in ann.get(path).raise_for_status().text
    assert [g["name"] for g in ann.get("overview?by=operator").json()["groups"]] == ["Ann Lee"]
    assert len(ann.get("studies?operator=AL").json()["items"]) == 2
    assert len(ann.get("quality/labels.csv").text.splitlines()) == 3
    for part in ("study", "preview"):
        statuses = [ann.get(f"quality/images/{uid}/{part}").status_code for uid in (hers, his)]
        assert statuses == [200, 404]
    others = [path for path in BY_PERSON if "Ben" in path or "since" in path or "operators" in path]
    others += ["images", f"images/{hers}", f"images/{his}/preview", "worklist", "overview"]
    assert {ann.get(path).status_code for path in others} == {403}
    assert ann.put(f"quality/images/{hers}/assessment", json={}).status_code == 403

    unlinked = programme.client("ben")
    assert {unlinked.get(path).status_code for path in GENERAL} == {403}
    assert "not yet linked" in unlinked.get("quality").text


def test_in_a_shared_study_she_sees_only_her_images(programme, taken):
    hers = programme.add(graded(operator="Ann Lee", acquired_at=NOON), "LCC").SOPInstanceUID
    study = programme.client("ann").get(f"quality/images/{hers}/study")
    assert len(study.json()["images"]) == 1
    assert "Ben Ray" not in study.text


def test_only_she_can_acknowledge_and_only_the_lead_signs_or_merges(programme, taken):
    ann, second = programme.client("ann"), programme.client("second")
    ids = {action["operator"]: action["id"] for action in second.get("quality/actions").json()}
    hers, his = (f"quality/actions/{ids[name]}/acknowledgement" for name in ("Ann Lee", "Ben Ray"))
    assert [second.put(hers).status_code, ann.put(his).status_code] == [403, 404]
    assert ann.put(hers).json()["acknowledged_at"]

    signature = {"statement": "Seen.", "digest": ""}
    assert second.post("quality/sign-offs", params=PERIOD, json=signature).status_code == 403
    merge = {"spelling": "Ben Ray", "operator": "Ann Lee"}
    assert second.put("quality/spellings", json=merge).status_code == 403
    inspector = programme.client("inspector")
    assert inspector.post("quality/sample", params=PERIOD, json={}).status_code == 403
    assert (
        inspector.post("quality/actions", json={"kind": "feedback", "text": "x"}).status_code == 403
    )
