"""A torch network as an ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch

from mammoqc.arrays import Floats
from mammoqc_export.graph import OPSET
from mammoqc_export.parity import check


def export_network(
    network: torch.nn.Module, sample: Floats, outputs: Sequence[str], path: Path
) -> float:
    """Write the graph and check it on `sample`, a batch of at least two real inputs."""
    network = network.cpu().eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    batch = torch.from_numpy(sample)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it remarks on torchvision's absence
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            (batch[:2],),
            input_names=["input"],
            output_names=outputs,
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the training machine's paths
    onnx.save(model, path)
    with torch.no_grad():
        expected = {name: out.numpy() for name, out in zip(outputs, network(batch), strict=True)}
    return check(path, sample, expected, "torch")
