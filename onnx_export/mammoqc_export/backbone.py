"""DINOv2-small as a weightless ONNX graph, whose tensors are offsets into the publisher's file."""

import json
from pathlib import Path

import numpy as np
from onnx import TensorProto

from mammoqc.backbone import GRAPH_FILE, WEIGHTS_FILE, copy_weights
from mammoqc.scene import GRID, PATCH, SHAPE
from mammoqc_export.graph import GraphWriter

TAPS = (4, 8)  # the blocks whose output describes a patch; later ones are never run
WIDTH, HEADS = 384, 6
PRETRAINED_GRID = 37
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as in pretraining
PATCHES = GRID[0] * GRID[1]


def export_backbone(folder: Path) -> None:
    copy_weights(folder)
    g = _Transformer(folder / WEIGHTS_FILE)
    tokens, taps = g.embed(), []
    for block in range(max(TAPS)):
        tokens = g.block(tokens, f"encoder.layer.{block}")
        if block + 1 in TAPS:
            taps.append(g.op("LayerNormalization", tokens, g.floats(np.ones(WIDTH)), epsilon=1e-6))
    patches = g.op(
        "Slice", g.op("Concat", *taps, axis=2), g.ints(1), g.ints(1 + PATCHES), g.ints(1)
    )
    g.save(folder / GRAPH_FILE, {patches: ["batch", PATCHES, WIDTH * len(TAPS)]})


class _Transformer(GraphWriter):
    def __init__(self, weights: Path) -> None:
        super().__init__(["batch", 1, *SHAPE])
        with weights.open("rb") as file:  # safetensors: a length, a JSON index, then raw tensors
            self._index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self._start = file.tell()

    def weight(self, name: str) -> str:
        begin, end = self._index[name]["data_offsets"]
        tensor = TensorProto(
            name=name, dims=self._index[name]["shape"], data_type=TensorProto.FLOAT
        )
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": WEIGHTS_FILE, "offset": self._start + begin, "length": end - begin}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return self.tensor(tensor)

    def embed(self) -> str:
        mean, spread = (self.floats(np.reshape(values, (3, 1, 1))) for values in (MEAN, SPREAD))
        colour = self.op("Div", self.op("Sub", self.INPUT, mean), spread)
        projection = [
            self.weight(f"embeddings.patch_embeddings.projection.{p}") for p in ("weight", "bias")
        ]
        grid = self.op("Conv", colour, *projection, strides=[PATCH, PATCH])
        patches = self.op(
            "Transpose", self.op("Reshape", grid, self.ints(0, WIDTH, -1)), perm=[0, 2, 1]
        )
        # An empty first token for each image; the class token is added to it with the positions.
        return self.op(
            "Add", self.op("Pad", patches, self.ints(0, 1, 0, 0, 0, 0)), self._positions()
        )

    def block(self, x: str, name: str) -> str:
        normed = self._norm(x, f"{name}.norm1")
        query, key, value = (
            self._heads(self._linear(normed, f"{name}.attention.attention.{part}"), order)
            for part, order in [
                ("query", [0, 2, 1, 3]),
                ("key", [0, 2, 3, 1]),
                ("value", [0, 2, 1, 3]),
            ]
        )
        affinity = self.op(
            "Mul", self.op("MatMul", query, key), self.floats((WIDTH / HEADS) ** -0.5)
        )
        mixed = self.op("MatMul", self.op("Softmax", affinity), value)
        joined = self.op(
            "Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), self.ints(0, 0, WIDTH)
        )
        x = self._residual(
            x, self._linear(joined, f"{name}.attention.output.dense"), f"{name}.layer_scale1"
        )

        hidden = self.op("Gelu", self._linear(self._norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return self._residual(x, self._linear(hidden, f"{name}.mlp.fc2"), f"{name}.layer_scale2")

    def _positions(self) -> str:
        learned = self.weight("embeddings.position_embeddings")
        first = self.op("Slice", learned, self.ints(0), self.ints(1), self.ints(1))
        rest = self.op(
            "Slice", learned, self.ints(1), self.ints(1 + PRETRAINED_GRID**2), self.ints(1)
        )
        square = self.op("Reshape", rest, self.ints(1, PRETRAINED_GRID, PRETRAINED_GRID, WIDTH))
        planes = self.op("Transpose", square, perm=[0, 3, 1, 2])
        resized = self.op("Resize", planes, "", "", self.ints(1, WIDTH, *GRID), mode="cubic")
        flat = self.op(
            "Transpose", self.op("Reshape", resized, self.ints(1, WIDTH, -1)), perm=[0, 2, 1]
        )
        return self.op(
            "Concat", self.op("Add", first, self.weight("embeddings.cls_token")), flat, axis=1
        )

    def _linear(self, x: str, name: str) -> str:
        product = self.op("MatMul", x, self.op("Transpose", self.weight(f"{name}.weight")))
        return self.op("Add", product, self.weight(f"{name}.bias"))

    def _norm(self, x: str, name: str) -> str:
        affine = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("LayerNormalization", x, *affine, epsilon=1e-6)

    def _heads(self, x: str, order: list[int]) -> str:
        return self.op("Transpose", self.op("Reshape", x, self.ints(0, 0, HEADS, -1)), perm=order)

    def _residual(self, x: str, update: str, name: str) -> str:
        return self.op("Add", x, self.op("Mul", update, self.weight(f"{name}.lambda1")))
