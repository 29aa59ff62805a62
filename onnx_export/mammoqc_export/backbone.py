"""DINOv2-small as a weightless ONNX graph, whose tensors are offsets into the publisher's file."""

import json
from pathlib import Path

import numpy as np
from onnx import TensorProto

from mammoqc.imaging.scene import GRID, PATCH, SHAPE
from mammoqc.inference.backbone import GRAPH_FILE, WEIGHTS_FILE, copy_weights
from mammoqc_export.graph import ORT, GraphWriter

TAPS = (4, 8)  # the blocks whose output describes a patch; later ones are never run
WIDTH, HEADS = 384, 6
PRETRAINED_GRID = 37
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as in pretraining


def export_backbone(folder: Path) -> None:
    copy_weights(folder)
    g = _Transformer(folder / WEIGHTS_FILE)
    tokens, taps = g.embed(), []
    for block in range(max(TAPS)):
        tokens = g.block(tokens, f"encoder.layer.{block}")
        if block + 1 in TAPS:
            taps.append(g.standardise(tokens))
    patches = g.without_class_token(g.op("Concat", *taps, axis=2))
    g.save(folder / GRAPH_FILE, {patches: ["batch", GRID[0] * GRID[1], WIDTH * len(TAPS)]})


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
        rows, columns = GRID
        blocks = self.op("Reshape", self.INPUT, self.ints(0, rows, PATCH, columns, PATCH))
        pixels = self.op(
            "Reshape",
            self.op("Transpose", blocks, perm=[0, 1, 3, 2, 4]),
            self.ints(0, rows * columns, PATCH * PATCH),
        )
        # All three colours are the same grey, so their kernels add up to one.
        mean, spread = (self.floats(np.reshape(values, (3, 1, 1))) for values in (MEAN, SPREAD))
        weight, bias = self._affine("embeddings.patch_embeddings.projection")
        weight = self.op("Div", weight, spread)
        black = self.op("ReduceSum", self.op("Mul", weight, mean), self.ints(1, 2, 3), keepdims=0)
        grey = self.op("Flatten", self.op("ReduceSum", weight, self.ints(1)))
        patches = self.linear(pixels, grey, self.op("Sub", bias, black))
        # An empty first token for each image; the class token is added to it with the positions.
        padded = self.op("Pad", patches, self.ints(0, 1, 0, 0, 0, 0))
        return self.op("Add", padded, self._positions())

    def block(self, x: str, name: str) -> str:
        projections = [f"{name}.attention.attention.{part}" for part in ("query", "key", "value")]
        qkv = self._after_norm(x, f"{name}.norm1", projections)
        mixed = self.op("MultiHeadAttention", *qkv, num_heads=HEADS, domain=ORT)
        x = self._residual(x, mixed, f"{name}.attention.output.dense", f"{name}.layer_scale1")

        (hidden,) = self._after_norm(x, f"{name}.norm2", [f"{name}.mlp.fc1"])
        hidden = self.op("Gelu", hidden)
        return self._residual(x, hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")

    def standardise(self, x: str) -> str:
        return self.op("LayerNormalization", x, self.floats(np.ones(WIDTH)), epsilon=1e-6)

    def without_class_token(self, tokens: str) -> str:
        return self.op("Slice", tokens, self.ints(1), self.ints(2**31), self.ints(1))

    def _positions(self) -> str:
        learned = self.weight("embeddings.position_embeddings")
        first = self.op("Slice", learned, self.ints(0), self.ints(1), self.ints(1))
        rest = self.op("Transpose", self.without_class_token(learned), perm=[0, 2, 1])
        planes = self.op("Reshape", rest, self.ints(1, WIDTH, PRETRAINED_GRID, PRETRAINED_GRID))
        resized = self.op("Resize", planes, "", "", self.ints(1, WIDTH, *GRID), mode="cubic")
        flat = self.op("Reshape", resized, self.ints(1, WIDTH, -1))
        first = self.op("Add", first, self.weight("embeddings.cls_token"))
        return self.op("Concat", first, self.op("Transpose", flat, perm=[0, 2, 1]), axis=1)

    def _affine(self, name: str) -> tuple[str, str]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def _after_norm(self, x: str, norm: str, layers: list[str]) -> list[str]:
        normed = self.op("LayerNormalization", x, *self._affine(norm), epsilon=1e-6)
        return [self.linear(normed, *self._affine(name)) for name in layers]

    def _residual(self, x: str, update: str, name: str, scale_name: str) -> str:
        (weight, bias), scale = self._affine(name), self.weight(f"{scale_name}.lambda1")
        weight = self.op("Mul", weight, self.op("Unsqueeze", scale, self.ints(1)))
        scaled = self.linear(update, weight, self.op("Mul", bias, scale))
        return self.op("Add", x, scaled)
