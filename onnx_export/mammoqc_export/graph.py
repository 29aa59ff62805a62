"""Writing an ONNX graph by hand, one operator a call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

OPSET = 20
IR_VERSION = 10
ORT = "com.microsoft"  # the domain of ONNX Runtime's own operators
Shape = Sequence[int | str]


class GraphWriter:
    INPUT = "input"

    def __init__(self, input_shape: Shape) -> None:
        self._input = helper.make_tensor_value_info(self.INPUT, TensorProto.FLOAT, input_shape)
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        """Add a node and return the name of its output."""
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def linear(self, x: str, weight: str, bias: str = "") -> str:
        """`weight` is (outputs, inputs)."""
        product = self.op("MatMul", x, self.op("Transpose", weight))
        return self.op("Add", product, bias) if bias else product

    def floats(self, values: ArrayLike) -> str:
        return self.tensor(numpy_helper.from_array(np.asarray(values, np.float32)))

    def ints(self, *values: int) -> str:
        return self.tensor(numpy_helper.from_array(np.asarray(values, np.int64)))

    def tensor(self, tensor: TensorProto) -> str:
        tensor.name = tensor.name or f"constant_{len(self._tensors)}"
        self._tensors.append(tensor)
        return tensor.name

    def save(self, path: Path, outputs: Mapping[str, Shape]) -> None:
        described = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in outputs.items()
        ]
        graph = helper.make_graph(self._nodes, path.stem, [self._input], described, self._tensors)
        domains = {"": OPSET, ORT: 1}
        used = sorted({node.domain for node in self._nodes})
        opsets = [helper.make_opsetid(domain, domains[domain]) for domain in used]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        path.write_bytes(model.SerializeToString())
