"""What every convolutional VAE shares: the latent layer between an encoder and a decoder."""

import math

import torch
from torch import Tensor, nn


class CVAE(nn.Module):
    def __init__(
        self, encoder: nn.Module, decoder: nn.Module, bottleneck: tuple[int, int, int], latent: int
    ) -> None:
        """`bottleneck` is the (channels, height, width) between encoder and decoder."""
        super().__init__()
        size = math.prod(bottleneck)
        self.encoder = nn.Sequential(encoder, nn.Flatten(), nn.Linear(size, 2 * latent))
        self.decoder = nn.Sequential(nn.Linear(latent, size), nn.Unflatten(1, bottleneck), decoder)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Reconstruction, posterior mean and log variance. Only training draws a sample."""
        mean, log_variance = self.encoder(images).float().chunk(2, dim=1)
        log_variance = log_variance.clamp(-20, 10)  # keeps exp() finite on any image
        latent = mean
        if self.training:
            latent = mean + torch.randn_like(mean) * torch.exp(0.5 * log_variance)
        return torch.sigmoid(self.decoder(latent).float()), mean, log_variance


def negative_elbo(images: Tensor, rebuilt: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Per image, with a unit-variance Gaussian likelihood and constants dropped."""
    reconstruction = 0.5 * (rebuilt - images).square().sum((1, 2, 3))
    kld = 0.5 * (log_variance.exp() + mean.square() - 1 - log_variance).sum(1)
    return reconstruction + kld
