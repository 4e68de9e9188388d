"""The terms of the VAE-GANs' objectives, summed over coordinates and averaged over the batch."""

from torch import Tensor
from torch.linalg import vector_norm


def regression_loss(predicted: Tensor, class_vectors: Tensor) -> Tensor:
    """L_R, a weighted L1 error: Σ|e|³ / ‖e‖₂."""
    error = predicted - class_vectors
    loss: Tensor = error.abs().pow(3).sum(1) / vector_norm(error, dim=1).clamp(min=1e-12)
    return loss.mean()


def divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """The latents' KL divergence from N(0, I), summed over the batch too."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2


def vae_loss(rebuilt: Tensor, features: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Squared reconstruction error, plus the KL divergence of the latent from N(0, I)."""
    return ((rebuilt - features).square().sum() + divergence(mean, log_variance)) / len(features)
