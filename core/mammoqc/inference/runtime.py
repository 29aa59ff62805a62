"""ONNX Runtime sessions: on the provider that was asked for, or not at all."""

import os
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.bundle import quantised_twin
from mammoqc.cpus import usable_cpus
from mammoqc.errors import MammoqcError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
import onnxruntime

Provider = Literal["cpu", "cuda"]
BackboneUse = Literal["when_in_doubt", "always"]

CUDA = "CUDAExecutionProvider"
COMPUTE_CAPABILITIES = "7.5, 8.0, 8.6, 8.9, 9.0 or 12.0"  # that onnxruntime-gpu has kernels for
# TF32 would shift scores away from their calibration, and an exhaustive search for the best
# convolution would stall on every new batch size.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}


class Graph:
    """A loaded graph with one batched input. Any number of threads may call it at once."""

    def __init__(self, session: onnxruntime.InferenceSession, one_by_one: bool) -> None:
        self._session = session
        self._input = session.get_inputs()[0].name
        self._one_by_one = one_by_one

    def __call__(self, batch: Floats) -> list[Floats]:
        if not self._one_by_one or len(batch) == 1:
            return list(self._session.run(None, {self._input: batch}))
        outputs = map(self, np.split(batch, len(batch)))
        return [np.concatenate(output) for output in zip(*outputs, strict=True)]


class Runtime:
    """Where graphs run, and how.

    A GPU runs them in batches, and a CPU an image at a time. A bundle of 0.2.0 has 8-bit twins of
    some graphs, which a CPU runs in their place.
    """

    def __init__(
        self,
        provider: Provider = "cpu",
        threads: int | None = None,
        *,
        like_gpu: bool = False,
        backbone: BackboneUse | None = None,
    ) -> None:
        """`threads` work on each run of a graph. `backbone` defaults to MAMMOQC_BACKBONE."""
        self.backbone = backbone or os.environ.get("MAMMOQC_BACKBONE") or "when_in_doubt"
        if self.backbone not in get_args(BackboneUse):
            raise MammoqcError(
                f"the backbone runs 'when_in_doubt' or 'always', not {self.backbone!r}"
            )
        if provider not in ("cpu", "cuda"):
            raise MammoqcError(f"the provider must be 'cpu' or 'cuda', not {provider!r}")
        if provider == "cuda" and CUDA not in onnxruntime.get_available_providers():
            raise MammoqcError(
                "CUDA was asked for, but this ONNX Runtime is built without it. "
                "Uninstall onnxruntime and install mammoqc with its 'gpu' extra."
            )
        if provider == "cuda":
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        self.provider = provider
        self.threads = threads or usable_cpus()
        self.like_gpu = like_gpu or provider == "cuda"

    def load(self, path: Path) -> Graph:
        if not self.like_gpu and quantised_twin(path).exists():
            path = quantised_twin(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        # Idle threads would otherwise spin on the cores that the decoders need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        on_cuda = self.provider == "cuda"
        providers = [(CUDA, CUDA_OPTIONS)] if on_cuda else ["CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(path, options, providers)
        if on_cuda and CUDA not in session.get_providers():
            raise MammoqcError(
                "CUDA was asked for, but ONNX Runtime could not start it. "
                "It needs an NVIDIA GPU and driver, CUDA 13 and cuDNN 9."
            )
        session.disable_fallback()
        if on_cuda:
            try_once(session)
        return Graph(session, one_by_one=not self.like_gpu)


def try_once(session: onnxruntime.InferenceSession) -> None:
    """A missing cuDNN, or a card without kernels, shows only when a graph first runs."""
    (given,) = session.get_inputs()
    ones = np.ones([side if isinstance(side, int) else 1 for side in given.shape], np.float32)
    try:
        session.run(None, {given.name: ones})
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise MammoqcError(
            "CUDA started, but cannot run the model. It needs cuDNN 9 and a GPU of compute "
            f"capability {COMPUTE_CAPABILITIES}. ONNX Runtime says: {error}"
        ) from None
