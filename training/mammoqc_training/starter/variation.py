"""Quick changes to a batch of scenes, so that no network sees the same picture twice."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from mammoqc.imaging.scene import GRID

KNOTS = 6  # of a random tone curve


def flipped(oblique: Tensor, pictures: Tensor, *by_patches: Tensor) -> list[Tensor]:
    """Half of the CC views are turned upside down. An oblique view's muscle must stay on top."""
    chosen = ~oblique & (torch.rand_like(oblique, dtype=torch.float32) < 0.5)
    order = torch.arange(GRID[0] * GRID[1]).view(GRID).flip(0).flatten()
    results = [values.clone() for values in (pictures, *by_patches)]
    results[0][chosen] = pictures[chosen].flip(2)
    for values in results[1:]:
        values[chosen] = values[chosen][:, order]
    return results


def retoned(pictures: Tensor, share: float = 0.7) -> Tensor:
    """Other tone curves, filters and noise. What is black stays black."""

    def uniform(low: float, high: float, chance: float) -> Tensor:
        """For each picture a number in this range, or else zero."""
        value, draw = torch.rand(2, len(pictures), 1, 1, 1, device=pictures.device).unbind()
        return (low + (high - low) * value) * (draw < chance)

    inside = (pictures * 12).clamp(max=1)
    x = pictures + uniform(-0.5, 1.2, 0.3) * (pictures - _local_mean(pictures, inside, 14)) * inside
    x = x + uniform(-1, 1.2, 0.5) * (x - avg_pool2d(x, 3, 1, 1, count_include_pad=False))
    x = x.clamp(0, 1) ** uniform(-0.45, 0.45, 0.6).exp()

    steps = (torch.randn(len(x), KNOTS, device=x.device) * uniform(0, 0.45, 0.6).view(-1, 1)).exp()
    heights = (steps / steps.sum(1, keepdim=True)).view(-1, KNOTS, 1, 1, 1).unbind(1)
    x = sum((h * (x * KNOTS - i).clamp(0, 1) for i, h in enumerate(heights)), torch.zeros_like(x))

    x = x + uniform(0.1, 0.6, 0.15) * (1 - x) * inside  # pale, as when no window was applied
    x = (
        x * (1 + uniform(-0.35, 0.15, 0.35))
        + uniform(0, 0.025, 0.35) * torch.randn_like(x) * inside
    )
    x = (x.clamp(1 / 255, 1) * 255).round() / 255 * (pictures > 0)
    return torch.where(uniform(1, 1, share) > 0, x, pictures)


def _local_mean(pictures: Tensor, weights: Tensor, reach: int) -> Tensor:
    total, weight = (
        avg_pool2d(avg_pool2d(values, reach), 3, 1, 1) for values in (pictures * weights, weights)
    )
    return interpolate(total / (weight + 1e-4), pictures.shape[2:], mode="bilinear")
