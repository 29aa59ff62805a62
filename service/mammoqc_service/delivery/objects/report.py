"""The Structured Report: a measurement report (TID 1500), with a group for each image and hint.

It is not a Mammography CAD SR, which a workstation would show as marks for cancer.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import highdicom as hd
import numpy as np
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from mammoqc.result import Check, Hint
from mammoqc_service.delivery.objects import check_codes, terms
from mammoqc_service.delivery.objects.draft import (
    ANY_IMAGE,
    MANUFACTURER,
    Draft,
    derived_uid,
    observer,
)
from mammoqc_service.delivery.payloads import Examination, Subject

_MAMMOGRAPHY = Code("71651007", "SCT", "Mammography")
_YES = Code("373066001", "SCT", "Yes")
_CONTAINS = hd.sr.RelationshipTypeValues.CONTAINS
_HAS_PROPERTIES = hd.sr.RelationshipTypeValues.HAS_PROPERTIES
_SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right}
_Group = hd.sr.MeasurementsAndQualitativeEvaluations
_RegionGroup = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations


def report(draft: Draft) -> Dataset:
    groups = [group for subject in draft.examination.subjects for group in _groups(subject)]
    context = hd.sr.ObservationContext(observer_device_context=observer())
    content = hd.sr.MeasurementReport(context, _MAMMOGRAPHY, groups)[0]
    content.ContentSequence.append(_summary(draft.examination))
    return hd.sr.EnhancedSR(
        evidence=draft.sources(),
        content=content,
        is_complete=True,
        is_final=True,
        previous_versions=[draft.predecessor] if draft.predecessor else None,
        coding_schemes=[CodingSchemeIdentificationItem(terms.SCHEME, name=MANUFACTURER)],
        **draft.arguments("Quality control report"),
    )


def _groups(subject: Subject) -> Iterator[_Group | _RegionGroup]:
    result = subject.result
    image = ANY_IMAGE, str(result.sop_instance_uid)
    scores = {terms.SCORE: result.score, terms.THRESHOLD: result.threshold}
    evaluations = {
        terms.OUTCOME: terms.OUTCOMES[result.outcome],
        check_codes.GRADE: check_codes.GRADES[result.grade],
    }
    if subject.resolution:
        evaluations[terms.RESOLUTION] = terms.RESOLUTIONS[subject.resolution]
    group = _Group(
        tracking_identifier=_tracking(terms.name_of(result), result.id),
        algorithm_id=_algorithm(subject),
        finding_sites=[hd.sr.FindingSite(codes.SCT.Breast, _SIDES.get(result.laterality or ""))],
        measurements=[
            hd.sr.Measurement(name, round(value, 3), codes.UCUM.NoUnits)
            for name, value in scores.items()
            if value is not None
        ],
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(*pair) for pair in evaluations.items()
        ],
        source_images=[hd.sr.SourceImageForMeasurementGroup(*image)],
    )
    group[0].ContentSequence.extend(_unmet(result.checks, result.view))
    if result.reason:
        group[0].ContentSequence.append(_comment(result.reason))
    yield group
    for hint in result.hints:
        yield _finding(subject, hint)


def _finding(subject: Subject, hint: Hint) -> _Group | _RegionGroup:
    result, category = subject.result, terms.CATEGORIES[hint.category]
    image = ANY_IMAGE, str(result.sop_instance_uid)
    certainty = round(100 * hint.confidence, 1)
    evaluations = [hd.sr.QualitativeEvaluation(terms.CATEGORY, category)]
    if hint.expected:
        evaluations.append(hd.sr.QualitativeEvaluation(terms.EXPECTED, _YES))
    shared: dict[str, Any] = {
        "tracking_identifier": _tracking(
            f"{terms.name_of(result)}: {category.meaning}", result.id, hint.category
        ),
        "algorithm_id": _algorithm(subject),
        "finding_category": terms.KINDS[hint.kind],
        "finding_type": terms.FINDINGS[hint.category],
        "measurements": [
            hd.sr.Measurement(codes.DCM.CertaintyOfFinding, certainty, Code("%", "UCUM", "Percent"))
        ],
        "qualitative_evaluations": evaluations,
    }
    group: _Group | _RegionGroup
    if hint.box:
        x, y, width, height = hint.box
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (width, height) + (x, y)
        source = hd.sr.SourceImageForRegion(*image)
        region = hd.sr.ImageRegion(hd.sr.GraphicTypeValues.POLYLINE, corners.astype(float), source)
        group = _RegionGroup(referenced_region=region, **shared)
    else:
        group = _Group(source_images=[hd.sr.SourceImageForMeasurementGroup(*image)], **shared)
    if terms.plain(hint.evidence):
        group[0].ContentSequence.append(_comment(hint.evidence))
    return group


def _unmet(checks: Mapping[str, Check], view: str | None = None) -> Iterator[hd.sr.ContentItem]:
    for name, check in checks.items():
        if check.met is False:
            code = check_codes.code_of(name, check, view)
            item = hd.sr.CodeContentItem(check_codes.QUALITY_FINDING, code, _CONTAINS)
            evidence = _comment(f"{name}: {check.evidence}", _HAS_PROPERTIES)
            item.ContentSequence = hd.sr.ContentSequence([evidence])
            yield item


def _summary(examination: Examination) -> hd.sr.ContainerContentItem:
    container = hd.sr.ContainerContentItem(
        Code("C0034375", "UMLS", "Qualitative Evaluations"), False, relationship_type=_CONTAINS
    )
    views = {
        terms.MISSING_VIEW: examination.missing_views,
        terms.REPEATED_VIEW: examination.repeated_views,
    }
    verdicts = map(terms.verdict, examination.subjects)
    evaluations = {
        terms.OUTCOME: terms.OUTCOMES[examination.outcome],
        check_codes.GRADE: check_codes.GRADES[examination.grade],
    }
    if examination.advice:
        evaluations[check_codes.ADVICE] = check_codes.ACTIONS[examination.advice.action]
    container.ContentSequence = hd.sr.ContentSequence(
        [
            *(hd.sr.CodeContentItem(*pair, _CONTAINS) for pair in evaluations.items()),
            *_unmet(examination.checks),
            *(
                hd.sr.CodeContentItem(name, Code(view, terms.SCHEME, view), _CONTAINS)
                for name, found in views.items()
                for view in found or []
            ),
            _comment(" ".join([*verdicts, *terms.remarks(examination), terms.NOT_FOR_DIAGNOSIS])),
        ]
    )
    return container


def _tracking(name: str, *identity: object) -> hd.sr.TrackingIdentifier:
    return hd.sr.TrackingIdentifier(uid=derived_uid(*identity), identifier=name)


def _algorithm(subject: Subject) -> hd.sr.AlgorithmIdentification:
    return hd.sr.AlgorithmIdentification(MANUFACTURER, terms.plain(subject.result.model or "none"))


def _comment(text: str, how: hd.sr.RelationshipTypeValues = _CONTAINS) -> hd.sr.TextContentItem:
    return hd.sr.TextContentItem(codes.DCM.Comment, terms.plain(text), how)
