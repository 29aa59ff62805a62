"""A morning in one room, sent through Orthanc, on a tablet and on a second screen."""

import shutil

import pytest
from playwright.sync_api import expect

from mammoqc.bundle import Bundle
from testkit.browser import accessibility_faults, chromium, overflows, sign_in, watched_page
from testkit.orthanc import Orthanc
from testkit.screening import DEVICE, VIEWS, Woman, cut_off, film
from testkit.service import Installation

SCOPES = {"tablet": "room", "lead": "review", "boss": "admin"}
SECRETS = {name: f"the-secret-that-belongs-to-{name}" for name in SCOPES}
TABLET, PHONE = {"width": 1180, "height": 820}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def service(tmp_path_factory, bundle):
    """The tests' model knows only phantoms, so its threshold is put out of reach of the films."""
    folder = tmp_path_factory.mktemp("room")
    manifest = Bundle.open(bundle).manifest
    calibration = manifest.calibration.model_copy(update={"flag_share": 1e-300})
    manifest = manifest.model_copy(update={"calibration": calibration})
    model = Bundle.seal(shutil.copytree(bundle, folder / "model"), manifest).folder
    tokens = ",".join(f"{name}:{SCOPES[name]}:{SECRETS[name]}" for name in SCOPES)
    with Installation(folder, model=model) as site:
        service = site.serve(api_tokens=tokens)
        service.http.headers["Authorization"] = f"Bearer {SECRETS['boss']}"
        yield service


@pytest.fixture(scope="module")
def send(service):
    with Orthanc({"MAMMOQC": service.dicom_port}, forward_to="MAMMOQC") as pacs:
        yield pacs.add


@pytest.fixture(scope="module")
def screens(service, send):
    send(Woman().image("LCC"))  # by which the device becomes known
    with (
        chromium() as browser,
        watched_page(browser, service.url, viewport=TABLET, has_touch=True) as tablet,
        watched_page(browser, service.url) as desk,
    ):
        sign_in(desk, SECRETS["lead"], f"/#/room?device={DEVICE}")
        shows(desk, "Still to take: LMLO")
        sign_in(tablet, SECRETS["tablet"])
        tablet.get_by_role("link", name=DEVICE).tap()
        shows(tablet, "Still to take: LMLO")
        yield tablet, desk


def shows(page, headline):
    expect(page.locator(".room-headline h1")).to_have_text(headline)


def tile(page, view):
    return page.locator(f"[data-view={view}]")


def study_of(service, woman):
    return service.http.get(f"/v1/studies/{woman.study}").json()


def test_a_cut_off_view_and_its_repeat(service, send, screens):
    (tablet, desk), woman = screens, Woman(PatientName="Secret^Sara", OperatorsName="Hidden^Hana")
    send(*map(woman.image, VIEWS[:3]), woman.image("LMLO", cut_off(film("LMLO"))))
    for page in screens:
        shows(page, "Repeat LMLO")
    expect(tablet.locator(".room-headline p")).to_contain_text("cuts off much of the breast")
    expect(tablet.locator("image[href^='blob:']")).to_have_count(4)
    assert sorted(VIEWS, key=lambda view: tile(tablet, view).bounding_box()["x"]) == [*VIEWS]
    for view, towards_the_nipple in ("RMLO", -1), ("LCC", 1):
        nipple = tile(tablet, view).locator(".nipple").bounding_box()
        line = tile(tablet, view).locator(".nipple-line").bounding_box()
        assert towards_the_nipple * (nipple["x"] - line["x"] - line["width"] / 2) > 0
    assert accessibility_faults(tablet) == {}
    answer = service.http.get("/v1/room", params={"device": DEVICE}).text
    assert not any(name in answer + tablet.content() for name in ("Secret", "Hidden"))

    send(woman.image("LMLO"))
    shows(tablet, "All views accepted")
    tablet.get_by_role("button", name="Repeated: positioning?").tap()
    assert accessibility_faults(tablet) == {}
    tablet.get_by_role("button", name="Motion").tap()
    expect(tile(desk, "LMLO").get_by_role("button")).to_have_text("Repeated: motion")
    study = study_of(service, woman)
    [repeat] = study["repeats"]
    assert (repeat["reason"], repeat["stated"], study["outcome"]) == ("motion", True, "pass")
    assert [image["id"] for image in study["images"] if image["flagged"]] == [repeat["image"]]


def test_a_missing_view_and_the_reason_for_it(service, send, screens):
    (tablet, desk), woman = screens, Woman()
    send(*map(woman.image, ("RCC", "RMLO")))
    shows(tablet, "Right breast accepted")
    prior = Woman(StudyDate="20200102", AcquisitionDate="20200102")
    send(prior.image("LMLO", cut_off(film("LMLO"))), woman.image("LCC"))
    shows(tablet, "Still to take: LMLO")

    tablet.get_by_role("button", name="Cannot take it?").tap()
    desk.get_by_role("button", name="Cannot take it?").click()
    tablet.get_by_role("button", name="She could not tolerate it").tap()
    shows(desk, "Reason noted for LMLO")
    expect(desk.get_by_role("dialog")).to_be_hidden()
    left = {"view": "LMLO", "image": None, "reason": "not_tolerated"}
    assert study_of(service, woman)["not_repeated"] == [left]
    desk.get_by_role("button", name="Change reason").click()
    desk.get_by_role("button", name="Take back").click()
    shows(tablet, "Still to take: LMLO")

    tablet.get_by_role("button", name="Cannot take it?").tap()
    send(Woman().image("RCC"))  # the open question is not for the next woman
    shows(tablet, "Still to take: RMLO")
    expect(tablet.get_by_role("dialog")).to_be_hidden()


def test_an_implant_needs_its_displaced_views(send, screens):
    (tablet, _), woman = screens, Woman(BreastImplantPresent="YES")
    send(*map(woman.image, VIEWS))
    shows(tablet, "Still to take: RCC ID, LCC ID, RMLO ID, LMLO ID")
    send(*map(woman.displaced, VIEWS))
    shows(tablet, "All views accepted")
    expect(tablet.locator("[data-state=good]")).to_have_count(8)
    for size in (PHONE, TABLET):
        tablet.set_viewport_size(size)
        assert not overflows(tablet)


def test_tomosynthesis_is_judged_by_its_synthetic_images(service, send, screens):
    (tablet, _), woman = screens, Woman()
    send(*(ds for view in VIEWS for ds in woman.sweep_and_synthetic(view)))
    expect(tablet.get_by_text("Synthetic 2D")).to_have_count(4)
    shows(tablet, "All views accepted")
    study = study_of(service, woman)
    assert (study["counts"], study["repeats"]) == ({"scored": 4, "skipped": 4}, [])


def test_the_tablet_s_token_reaches_only_the_woman_in_the_room(service, send, screens):
    (tablet, desk), woman = screens, Woman()
    send(ds := woman.image("LMLO", cut_off(film("LMLO"))))
    shows(tablet, "Repeat LMLO")
    id, study = service.result(ds.SOPInstanceUID)["id"], f"/v1/studies/{woman.study}"

    def statuses(name, view="LMLO"):
        options = {"headers": {"Authorization": f"Bearer {SECRETS[name]}"}}
        reason = {"view": view, "image": id, "reason": "declined"}
        return [
            service.http.get(f"/v1/room/previews/{id}", **options).status_code,
            service.http.put(f"{study}/not-repeated", json=reason, **options).status_code,
            service.http.put(f"{study}/repeats/{id}", json={"reason": None}, **options).status_code,
            service.http.get(study, **options).status_code,
        ]

    assert statuses("tablet") == [200, 204, 409, 403]
    assert statuses("tablet", "RCC") == [200, 409, 409, 403]
    tablet.get_by_role("button", name="Clear").tap()
    shows(desk, "Ready")
    assert statuses("tablet") == [409, 409, 409, 403]
    assert statuses("lead") == [200, 204, 409, 200]
    log = service.http.get("/v1/audit", params={"image_id": id}).json()["items"]
    by_tablet = {entry["action"] for entry in log if entry["actor"] == "token:tablet"}
    assert by_tablet == {"read", "view", "give_reason"}


def test_it_says_when_an_image_waits_or_the_service_is_lost_and_clears_itself(
    service, send, screens
):
    (tablet, _), woman = screens, Woman()
    tablet.clock.install()
    tablet.reload()
    send(woman.image("RCC"))
    shows(tablet, "Still to take: RMLO")
    service.local_worker().suspend()
    send(woman.image("RMLO"))
    shows(tablet, "Scoring RMLO…")
    tablet.clock.fast_forward(20_000)
    shows(tablet, "No result yet for RMLO")
    service.local_worker().resume()
    shows(tablet, "Right breast accepted")

    service.kill()
    for page in screens:
        shows(page, "No connection")
    expect(tablet.locator(".room-view")).to_have_count(4)
    tablet.clock.fast_forward(300_000)
    expect(tablet.locator(".room-view")).to_have_count(0)
    service.start()
    for page in screens:
        shows(page, "Right breast accepted")
