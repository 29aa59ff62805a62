"""What the doctor says about one part."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from mammoqc.errors import MammoqcError

# A trial gives what it found to work. Or it raises an error that names the fault and the mend.
Trial = Callable[[], str]
_EXTRAS = {
    "onnxruntime": "cpu",
    **dict.fromkeys(["celery", "redis", "psycopg", "boto3", "botocore"], "cluster"),
}


class Caution(MammoqcError):
    """The service can work, but a person should look."""


@dataclass(frozen=True)
class Finding:
    part: str
    state: Literal["ok", "warning", "failed"]
    text: str


def attempt(part: str, trial: Trial) -> Finding:
    try:
        return Finding(part, "ok", trial())
    except Caution as caution:
        return Finding(part, "warning", _sentence(caution))
    except (MammoqcError, OSError) as error:
        return Finding(part, "failed", _sentence(error))
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        mend = f"Install mammoqc with its '{_EXTRAS[error.name]}' extra."
        return Finding(part, "failed", f"The library {error.name} is missing. {mend}")


def _sentence(error: Exception) -> str:
    text = str(error)
    return text[:1].upper() + text[1:].removesuffix(".") + "."
