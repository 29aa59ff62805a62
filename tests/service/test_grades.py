import pytest
from pydicom import uid

from mammoqc.errors import MammoqcError
from mammoqc.result import Result
from mammoqc_service.settings import Settings
from testkit.images import dataset, phantom, with_nipple
from testkit.senders import to_bytes


def test_a_study_is_checked_as_in_python_and_pixels_fill_in_a_view(service, model):
    study = {"StudyInstanceUID": uid.generate_uid(), "InstitutionName": "Grading site"}
    for view in ("CC", "MLO"):
        service.post(to_bytes(dataset(with_nipple(phantom(5, view)), ViewPosition=None, **study)))
    answer = service.http.get(f"/v1/studies/{study['StudyInstanceUID']}").json()
    expected = model.check_study(Result.model_validate(image) for image in answer["images"])
    assert {name: answer[name] for name in ("checks", "grade", "advice")} == expected.model_dump()
    assert answer["grade"] is not None
    assert answer["checks"]["pnl_match"]["met"] is not None
    assert answer["missing_views"] == ["RCC", "RMLO"]
    listed = service.http.get("/v1/images", params={"site": "Grading site", "view": "MLO"}).json()
    assert [image["view"] for image in listed["items"]] == ["MLO"]


def test_a_mistake_in_the_rules_stops_the_start(tmp_path):
    (tmp_path / "rules.toml").write_text('[grade]\ngood = ["nipple"]')
    with pytest.raises(MammoqcError, match="'nipple' is no check"):
        Settings.load(rules=tmp_path / "rules.toml")
