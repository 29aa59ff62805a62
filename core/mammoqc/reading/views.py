"""The view of a mammogram, from whichever attribute the vendor put it in."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from pydicom import Dataset

from mammoqc.reading.attributes import items, number, term, text, texts

# Context group 4014: the SNOMED CT code, then those of the SRT and SNM3 schemes.
VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "XCC": ("399265009", "R-102CF"),
    "XCCL": ("399192008", "R-1024A", "Y-X1770"),
    "XCCM": ("399101009", "R-1024B", "Y-X1771"),
    "SPECIMEN": ("127457009", "G-8310"),
}
# Context group 4015, by the abbreviation that each modifier has in a label such as "RMLOID".
MODIFIER_CODES = {
    "S": ("399055006", "R-102D7"),  # spot compression
    "M": ("399163009", "R-102D6"),  # magnification
    "ID": ("399209000", "R-102D5"),  # implant displaced
    "AC": ("441752004", "P2-00161"),  # anterior compression
    "AT": ("399011000", "R-102D1"),  # axillary tail
    "AX": ("442580003", "R-40AB2"),  # axillary tissue
    "CV": ("399161006", "R-102D2"),  # cleavage
    "IMF": ("442593008", "R-40ABE"),  # inframammary fold
    "NP": ("442581004", "R-40AB3"),  # nipple in profile
    "RI": ("414493004", "R-102CA"),  # rolled inferior, lateral, medial and superior
    "RL": ("399197002", "R-102D3"),
    "RM": ("399226006", "R-102D4"),
    "RS": ("415670009", "R-102C9"),
    "TAN": ("399110001", "R-102C2"),  # tangential
}
_SUPPLEMENTARY = MODIFIER_CODES.keys() - {"S", "M", "ID"}
# Modifiers in words. No letter may stand next to one, so "IMAGING" is no magnification.
# They are English, German, French, Italian, Spanish and Portuguese, without accents.
_MODIFIER_WORDS = {
    "S": (
        r"(MAG)?SPO?T(MAG|COMP\w*)?|CONED?|CONOS?|FOCAL COMP\w*|ZIELAUFN\w*|(FOCAL|LOCAL)IZAD[AO]S?"
        r"|COMP\w*\.? (FOCAL\w*|LOCALISEES?|MIRATA|PUNTUAL|SELEC?TIVA)|CLICHES? LOCALISES?"
    ),
    "M": (
        r"MAG(N|S|VIEWS?|STAND)?|MAGNIF\w*|MAG(CC|ML|LM)O?|VERGR\w*|AGRANDI\w*|INGRANDI\w*"
        r"|AMPLI(FIC)?A(D[AO]S?|CION(ES)?|CAO|COES)"
    ),
    "ID": r"IMPLANTS? DISPLACED|EKLUND",
    "AC": r"ANTERIOR COMP\w*",
    "AT": r"AXILLARY TAIL|CLEOPATRA",
    "AX": r"AXILLA|AXILLARY TISSUE",
    "CV": r"CLEAVAGE",
    "IMF": r"IMF|INFRA ?MAMMARY",
    "NP": r"NIPPLE (IN )?PROFILE",
    "RL": r"ROLLED",
    "TAN": r"TANGENTIAL",
}
_BIOPSY_WORDS = (
    r"E?STEREO(TA\w*)?|(PRE|POST) ?FIRE|BIOPS(Y|I[AE]S?)|BX|(NEEDLE|WIRE|SEED) ?LOC\w*"
    r"|LOCALI[SZ]A(TION|CION)|HOOK ?WIRE|DRAHTMARK\w*|ARPON"
)
_BIOPSY_PADDLES = r"BIOPSY|STEREO\w*|LOC|LOCALI[SZ]\w*|PERF|PERFORATED"
_SPECIMEN_WORDS = r"E?SPECIMEN(E?S)?|PRAE?PARAT\w*|PIEZA (QUIRURGICA|OPERATORIA)"

_CONTACT_MAGNIFICATION = 1.3  # contact views state up to 1.1, magnification stands 1.5 or more
_SUFFIX = "|".join(sorted(_SUPPLEMENTARY | {"ID"}))
_VIEW = "|".join(sorted(VIEW_CODES, key=len, reverse=True))  # XCCM is no magnified XCC
# S and M stand before the view or end the label. After a space they must end the text too, since
# "MLO S-View" is a synthetic image.
_LABEL = re.compile(
    rf"\b(?P<side>[LR])??\s?(?P<prefix>SM|MS|S|M)??(?P<view>{_VIEW}|AT|CV|TAN)"
    rf"(?P<suffix>(?:\s?(?:{_SUFFIX}))*)(?:(?:\s(?=[SM]+$))?(?P<last>SM|MS|S|M))?\b"
)
_JOINED = re.compile(rf"\b([LR]?(?:{_VIEW})|[LR])((?:SPOT|MAG)+)\b")  # "LCCMAG"
_PLURAL = re.compile(rf"(?<![A-Za-z])({_VIEW})s\b")  # "MLOs" is no spot view
_DENIALS = ("NO", "NON", "W/O", "WITHOUT", "OHNE", "SANS", "SENZA", "SIN", "SEM")
_OF_THE_PAST = ("PRIOR", "PREVIOUS", "HISTORY OF", "HX")
_NOT_DENIED = "".join(rf"(?<!\b{word} )" for word in (*_DENIALS, *_OF_THE_PAST))
_LABEL_SOURCES = (
    "ViewPosition",
    "AcquisitionDeviceProcessingDescription",  # Fuji
    "SeriesDescription",
    "PatientOrientation",  # CBIS-DDSM
)

Special = Literal["spot compression", "magnification", "biopsy", "specimen"]


@dataclass(frozen=True)
class View:
    name: str | None
    laterality: Literal["L", "R"] | None
    implant_displaced: bool
    supplementary: bool  # taken in addition to a standard view, to show one region better
    partial: bool  # supplementary, or one tile of a breast that is larger than the detector
    special: Special | None


def view_of(ds: Dataset) -> View:
    coded = items(ds, "ViewCodeSequence")[:1]
    coded += [m for owner in (*coded, ds) for m in items(owner, "ViewModifierCodeSequence")]
    codes = {term(code, "CodeValue") for code in coded}
    descriptions = _descriptions(ds)
    labels = [label for keyword, words in descriptions.items() for label in _labels(keyword, words)]
    side, labelled = labels[0].group("side", "view") if labels else (None, None)
    name = next((name for name, known in VIEW_CODES.items() if codes & set(known)), labelled)

    # A maker's private code still has a meaning in words.
    words = " / ".join([*descriptions.values(), *(_words(code, "CodeMeaning") for code in coded)])
    modifiers = {short for short, known in MODIFIER_CODES.items() if codes & set(known)}
    modifiers |= {short for short, pattern in _MODIFIER_WORDS.items() if _says(words, pattern)}
    for label in labels:
        modifiers |= {
            *(label["prefix"] or ""),
            *(label["last"] or ""),
            *re.findall(_SUFFIX, label["suffix"]),
            label["view"],
        }
    supplementary = bool(modifiers & _SUPPLEMENTARY)
    tile = term(ds, "PartialView") == "YES" or bool(items(ds, "PartialViewCodeSequence"))
    return View(
        name=name,
        laterality="L" if side == "L" else "R" if side == "R" else None,
        implant_displaced="ID" in modifiers,
        supplementary=supplementary,
        partial=supplementary or tile,
        special="specimen" if name == "SPECIMEN" else _special(ds, modifiers, words),
    )


def _special(ds: Dataset, modifiers: set[str], words: str) -> Special | None:
    paddle = _words(ds, "PaddleDescription")
    factor = number(ds, "EstimatedRadiographicMagnificationFactor", 1)
    subject = [words, _words(ds, "BodyPartExamined"), *texts(ds, "ImageType")]
    if _says(" / ".join(subject), _SPECIMEN_WORDS):
        return "specimen"
    if "S" in modifiers or _says(paddle, rf"(?!NON?SPOT)[A-Z]*SPOT[A-Z]*|{_MODIFIER_WORDS['S']}"):
        return "spot compression"
    if "M" in modifiers or _says(paddle, r"MAG\w*") or _CONTACT_MAGNIFICATION < factor < 3:
        return "magnification"
    return "biopsy" if _says(words, _BIOPSY_WORDS) or _says(paddle, _BIOPSY_PADDLES) else None


def _descriptions(ds: Dataset) -> dict[str, str]:
    """The texts about this one image. "CC and MLO with spot" describes a whole examination."""
    found = {keyword: _words(ds, keyword) for keyword in (*_LABEL_SOURCES, "ProtocolName")}
    if not _labels("ProtocolName", found["ProtocolName"]):
        del found["ProtocolName"]
    return {keyword: words for keyword, words in found.items() if len(_labels(keyword, words)) < 2}


def _labels(keyword: str, words: str) -> list[re.Match[str]]:
    """Labels such as "R MLOID". In free text, some are more often other words, and are left out."""
    found = list(_LABEL.finditer(words))
    if keyword == "ViewPosition":
        return found
    return [
        label
        for label in found
        if label["view"] not in ("AT", "CV", "ISO", "TAN") and label[0].strip() != "SML"
    ]


def _words(ds: Dataset, keyword: str) -> str:
    letters = unicodedata.normalize("NFKD", _PLURAL.sub(r"\1", text(ds, keyword)))
    words = "".join(letter for letter in letters if not unicodedata.combining(letter)).upper()
    words = re.sub(r"[-_]", " ", words)
    words = re.sub(r" AT (?=\d)", " ", words)  # "at 28 kV" names no axillary tail
    return _JOINED.sub(r"\1 \2", words)


def _says(words: str, pattern: str) -> bool:
    """Whether the words stand in the text, and are not denied as in "NON MAG"."""
    return bool(re.search(rf"(?<![A-Z]){_NOT_DENIED}({pattern})(?![A-Z])", words))
