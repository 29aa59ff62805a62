"""The model, and the GPU that runs it."""

import mammoqc
from mammoqc.errors import MammoqcError
from mammoqc_service.settings import Settings


def try_model(settings: Settings) -> str:
    """On the CPU, so that a fault of the model is not taken for a fault of the GPU."""
    from mammoqc_service.pipeline.scoring import self_test  # it needs ONNX Runtime

    try:
        self_test(model := mammoqc.load(settings.model, threads=1, rules=settings.rules))
    except MammoqcError as error:
        raise MammoqcError(
            f"{str(error).removesuffix('.')}. Set MAMMOQC_MODEL to a whole folder "
            "that `mammoqc train`, `calibrate` or `starter` wrote."
        ) from None
    return f"The {'' if settings.model else 'starter '}model {model.id} scored a test image."


def try_gpu(settings: Settings) -> str:
    from mammoqc_service.pipeline.scoring import self_test

    try:
        self_test(mammoqc.load(settings.model, provider="cuda", threads=1))
    except Exception as error:  # ONNX Runtime's own errors share no narrower base
        raise MammoqcError(
            f"{str(error).removesuffix('.')}. To score without a GPU, set MAMMOQC_PROVIDER=cpu."
        ) from None
    return "It scored a test image. `mammoqc check-gpu` compares its scores with the CPU's."
