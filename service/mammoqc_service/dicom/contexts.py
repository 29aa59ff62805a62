"""Which presentation contexts are accepted."""

from collections import defaultdict
from collections.abc import Iterable

from pydicom import uid
from pydicom.uid import UID
from pynetdicom.presentation import PresentationContext, build_context

VERIFICATION = UID("1.2.840.10008.1.1")
LOSSLESS = {
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
}
_AWKWARD_BUT_LOSSLESS = {uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian}


def is_storage(sop_class: UID) -> bool:
    """Private and unknown classes count: a PACS that forwards everything must not get stuck."""
    unknown = sop_class.name == sop_class
    return unknown or ("Storage" in sop_class.name and "Commitment" not in sop_class.name)


def supported(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """The sender's first lossless choice wins, which is how it holds the image as a rule.

    Any other syntax is taken only if nothing lossless is offered, so nothing is ever compressed
    with loss for our sake. One that cannot be decoded gets a result that says so.
    """
    offers: defaultdict[UID, list[UID]] = defaultdict(list)
    for context in proposed:
        sop_class = context.abstract_syntax
        if sop_class and (sop_class == VERIFICATION or is_storage(sop_class)):
            offers[sop_class] += context.transfer_syntax
    return [
        build_context(sop_class, [*sorted(dict.fromkeys(syntaxes), key=_rank)])
        for sop_class, syntaxes in offers.items()
    ]


def _rank(syntax: UID) -> int:
    return 0 if syntax in LOSSLESS else 1 if syntax in _AWKWARD_BUT_LOSSLESS else 2
