"""The presentation contexts that are proposed to the PACS."""

from collections.abc import Iterable

from pydicom import uid

from mammoqc.reading import TRANSFER_SYNTAXES
from mammoqc_service.dicom.client import Proposal
from mammoqc_service.dicom.contexts import LOSSLESS

# The Study Root information model
FIND, MOVE, GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{number}") for number in (1, 2, 3))

# With a context for each syntax, no more image classes than these fit into an association.
IMAGE_CLASSES: tuple[str, ...] = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.BreastTomosynthesisImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
)
# Never wanted, but they come along when a study has to be fetched whole.
OTHER_CLASSES = (
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
    uid.MammographyCADSRStorage,
    uid.XRayRadiationDoseSRStorage,
    uid.KeyObjectSelectionDocumentStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.EncapsulatedPDFStorage,
)
PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


def plain(*sop_classes: str) -> list[Proposal]:
    return [(sop_class, PLAIN) for sop_class in sop_classes]


def storage(image_classes: Iterable[str]) -> list[Proposal]:
    """One syntax in each, so that the PACS can send every image as it holds it."""
    syntaxes = sorted(TRANSFER_SYNTAXES, key=lambda one: (one not in LOSSLESS, one != PLAIN[0]))
    images: list[Proposal] = [(name, [syntax]) for name in image_classes for syntax in syntaxes]
    return images + plain(*OTHER_CLASSES)
