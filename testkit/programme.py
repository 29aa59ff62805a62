"""A screening programme in this process: real intake and REST, with the test as the worker."""

import threading
from dataclasses import replace
from datetime import datetime

from fastapi.testclient import TestClient
from pydicom import uid

from mammoqc.acquisition import Acquisition
from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.result import Check, Hint, Landmarks, Result
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.rest.app import create_app
from mammoqc_service.runtime.health import Health
from testkit.bench import PASSED, Bench

SCOPES = {
    "boss": "admin",
    "lead": "lead",
    "second": "people+review",
    "inspector": "people",
    "reviewer": "review",
    "reader": "read",
    "ann": "own",
    "ben": "own",
}
TOKENS = ",".join(f"{name}:{SCOPES[name]}:the-secret-that-belongs-to-{name}" for name in SCOPES)
SETTINGS = {"api_tokens": TOKENS, "study_quiet_seconds": 0}
VIEWS = ("RCC", "LCC", "RMLO", "LMLO")
CHECKS = ("breast_in_field", "pectoral_to_pnl", "pectoral_shape", "compression", "dose")
NIPPLE_LINE = ((200, 180), (0, 180))
NOON = datetime.fromisoformat("2024-03-05T12:00")


def secret(name):
    return f"the-secret-that-belongs-to-{name}"


def default_grade(checks):
    """The default rules, for `CHECKS`."""
    for name, grade in zip(CHECKS, ("inadequate", "moderate", "good"), strict=False):
        if checks.get(name) is False:
            return grade
    return "perfect" if any(checks.get(name) for name in CHECKS[:3]) else None


def graded(checks=None, *, hint=None, measurements=None, **acquisition):
    """A worker's output. `checks` says which are met. An inadequate image is flagged."""
    checks = dict.fromkeys(CHECKS, True) if checks is None else checks
    grade = default_grade(checks)
    hint = "improper_placement" if grade == "inadequate" else hint
    result = Result(
        status="scored",
        score=3 if hint else 0.5,
        threshold=1.7,
        flagged=bool(hint),
        hints=[Hint(category=hint, confidence=0.9, evidence="Seen.")] if hint else [],
        checks={
            name: Check(attribute=IMAGE_CHECKS[name].attribute, met=met, evidence=f"Of {name}.")
            for name, met in checks.items()
        },
        grade=grade,
        landmarks=Landmarks(nipple=(200, 180), pectoral_line=((2, 200), (90, 2))),
        measurements=measurements or {},
        acquisition=Acquisition(**acquisition),
        model="m",
    )
    return ScoredImage(result, pictures=replace(PASSED.pictures, nipple_line=NIPPLE_LINE))


def unmet(*names):
    return {name: name not in names for name in CHECKS}


class Programme(Bench):
    def __init__(self, intake):
        super().__init__(intake)
        stop = threading.Event()
        self._app = create_app(intake, Health({}, {}, stop), stop)

    def client(self, name):
        headers = {"Authorization": f"Bearer {secret(name)}"}
        return TestClient(
            self._app, "http://localhost/v1/", headers=headers, client=("127.0.0.1", 1)
        )

    def take(self, operator, checks=None, at=NOON, views=VIEWS, **attributes):
        """A study that has ended. Gives its images' SOP Instance UIDs."""
        self.study, outcome = uid.generate_uid(), graded(checks, operator=operator, acquired_at=at)
        taken = [self.add(outcome, view, **attributes).SOPInstanceUID for view in views]
        self.close()
        return taken
