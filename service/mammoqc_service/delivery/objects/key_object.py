"""The Key Object, which marks the images that need a look."""

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from mammoqc_service.delivery.objects import terms
from mammoqc_service.delivery.objects.draft import Draft, observer

# Never one of the titles that reject images, such as 113001: an archive would hide or delete them.
TITLE = Code("113010", "DCM", "Quality Issue")


def key_object(draft: Draft) -> Dataset:
    results = [subject.result for subject in draft.examination.subjects]
    sentences = [*map(terms.verdict, draft.examination.subjects), *terms.remarks(draft.examination)]
    if draft.predecessor:  # in words, since a Key Object may not refer to another
        sentences.append(f"Replaces Key Object {draft.predecessor.SOPInstanceUID}.")
    content = hd.ko.KeyObjectSelection(
        TITLE,
        draft.sources(),
        observer_device_context=observer(),
        description=" ".join([*sentences, terms.NOT_FOR_DIAGNOSIS]),
    )
    best = {result.hints[0].category if result.hints else "other" for result in results}
    if len(best) == 1 and (reason := terms.REASONS.get(best.pop())):  # it has room for only one
        modifies = hd.sr.RelationshipTypeValues.HAS_CONCEPT_MOD
        modifier = hd.sr.CodeContentItem(codes.DCM.DocumentTitleModifier, reason, modifies)
        content[0].ContentSequence.insert(0, modifier)
    arguments = draft.arguments("Quality issue")
    return hd.ko.KeyObjectSelectionDocument(draft.sources(), content, **arguments)
