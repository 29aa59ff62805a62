"""The backbone's graph again in torch, to describe large batches while the networks learn."""

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from mammoqc.imaging.scene import GRID, PATCH
from mammoqc.inference.backbone import WEIGHTS
from mammoqc_export.backbone import HEADS, MEAN, PRETRAINED_GRID, SPREAD, TAPS, WIDTH


class Backbone:
    """Gives what `mammoqc.inference.backbone.describe` gives."""

    def __init__(self, device: torch.device) -> None:
        self._weights = load_file(WEIGHTS.fetch(), str(device))
        self._mean, self._spread = torch.tensor([MEAN, SPREAD], device=device).view(2, 3, 1, 1)
        first, rest = self._weights["embeddings.position_embeddings"].tensor_split([1], 1)
        planes = torch.unflatten(rest.mT, 2, (PRETRAINED_GRID, PRETRAINED_GRID))
        self._positions = functional.interpolate(planes, GRID, mode="bicubic").flatten(2).mT
        self._class_token = first + self._weights["embeddings.cls_token"]

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        weight, bias = self._affine("embeddings.patch_embeddings.projection")
        patches = functional.conv2d((pictures - self._mean) / self._spread, weight, bias, PATCH)
        tokens = patches.flatten(2).mT + self._positions
        tokens, taps = torch.cat([self._class_token.expand(len(tokens), 1, -1), tokens], 1), []
        for block in range(max(TAPS)):
            tokens = self._block(tokens, f"encoder.layer.{block}")
            if block + 1 in TAPS:
                taps.append(functional.layer_norm(tokens[:, 1:], [WIDTH], eps=1e-6))
        return torch.cat([*taps, _plain_features(pictures)], 2)

    def _block(self, x: Tensor, name: str) -> Tensor:
        normed = self._norm(x, f"{name}.norm1")
        query, key, value = (
            self._linear(normed, f"{name}.attention.attention.{part}")
            .view(len(x), -1, HEADS, WIDTH // HEADS)
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        # On a CPU, in half precision, this is twice as fast as torch's own attention.
        attention = (query * (WIDTH // HEADS) ** -0.5 @ key.mT).softmax(3)
        mixed = (attention @ value).transpose(1, 2)
        update = self._linear(mixed.flatten(2), f"{name}.attention.output.dense")
        x = x.addcmul(update, self._weights[f"{name}.layer_scale1.lambda1"])
        hidden = functional.gelu(self._linear(self._norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        update = self._linear(hidden, f"{name}.mlp.fc2")
        return x.addcmul(update, self._weights[f"{name}.layer_scale2.lambda1"])

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, [WIDTH], *self._affine(name), eps=1e-6)

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, *self._affine(name))

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


def by_patch(pictures: Tensor) -> Tensor:
    """(batch, patch, pixel), in reading order."""
    blocks = pictures.reshape(-1, GRID[0], PATCH, GRID[1], PATCH).transpose(2, 3)
    return blocks.reshape(-1, GRID[0] * GRID[1], PATCH * PATCH)


def occupied_patches(pictures: Tensor) -> Tensor:
    """(batch, patch), as `Scene.occupied` gives."""
    return (by_patch(pictures) > 0).float().mean(2) > 0.1


def _plain_features(pictures: Tensor) -> Tensor:
    patches = by_patch(pictures)
    lit = torch.where(pictures > 0, pictures, torch.nan).flatten(1)
    tissue = lit.nanmedian(1, keepdim=True).values.nan_to_num()
    mean, spread = patches.mean(2), patches.std(2, correction=0)
    return torch.stack(
        [(patches > 0).float().mean(2), mean, patches.amax(2), spread, mean - tissue], 2
    )
