"""Every check, found by its module's name, so that a new one needs no entry in a list."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from mammoqc.checks import image, study
from mammoqc.checks.base import ImageCheck, StudyCheck


def _checks_in(package: ModuleType) -> dict[str, Any]:
    names = [module.name for module in iter_modules(package.__path__)]
    return {name: import_module(f"{package.__name__}.{name}").CHECK for name in names}


IMAGE_CHECKS: dict[str, ImageCheck] = _checks_in(image)
STUDY_CHECKS: dict[str, StudyCheck] = _checks_in(study)
