"""anomalib's PatchCore as an outside baseline, on the crops that `benchmarks.ablation` exports.

It imports nothing of mammoqc, and runs in an environment that holds anomalib:

    python benchmarks/patchcore.py CROPS
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from anomalib.models.image.patchcore.torch_model import PatchcoreModel

MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
SPREAD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def batches(crops: np.ndarray) -> tuple[torch.Tensor, ...]:
    return ((torch.from_numpy(crops)[:, None] / 255 - MEAN) / SPREAD).split(8)


@torch.no_grad()
def score_fold(path: Path, backbone: str, images: int, coreset: float) -> dict[str, float]:
    fold = np.load(path)
    torch.manual_seed(0)
    np.random.seed(0)  # anomalib's random projection draws from it
    model = PatchcoreModel(layers=["layer2", "layer3"], backbone=backbone).train()
    model.feature_extractor.eval()
    for batch in batches(fold["training"][:images]):
        model(batch)
    model.subsample_embedding(coreset)
    model.eval()
    scores = torch.cat([model(batch).pred_score.flatten() for batch in batches(fold["test"])])
    return dict(zip(fold["paths"].tolist(), scores.tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path)
    parser.add_argument("--backbone", default="wide_resnet50_2")
    parser.add_argument("--images", type=int, default=300, help="of each fold's training images")
    parser.add_argument("--coreset", type=float, default=0.01)
    options = parser.parse_args()
    scores: dict[str, float] = {}
    for path in sorted(options.crops.glob("fold-*.npz")):
        scores |= score_fold(path, options.backbone, options.images, options.coreset)
    (options.crops / "patchcore.json").write_text(json.dumps(scores))


if __name__ == "__main__":
    main()
