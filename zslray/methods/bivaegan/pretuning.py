"""Feature pre-tuning (the supplement's section 2): a supervised auto-encoder's latent."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, normalize
from torch.nn.utils.fusion import fuse_linear_bn_eval

from zslray.methods.bivaegan.config import BiVAEGANConfig
from zslray.methods.generative.adversarial import regression_loss
from zslray.methods.generative.network import SLOPE, Layers
from zslray.methods.precision import product_dtype

HEAD_WIDTH = 512
RATE = 1e-4


def pretune(
    features: Tensor, labels: Tensor, class_vectors: Tensor, config: BiVAEGANConfig, seed: int
) -> Layers:
    """Train on reconstruction + L_R + cross-entropy, and return the encoder, less its ReLU."""
    width, device = features.shape[1], features.device
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        encoder, decoder = (_perceptron(width, config.hidden, width, True) for _ in range(2))
        regressor = _perceptron(width, HEAD_WIDTH, class_vectors.shape[1], False)
        classifier = _perceptron(width, HEAD_WIDTH, int(labels.max()) + 1, False)
        orders = [torch.randperm(len(features)) for _ in range(config.pretune_epochs)]
    parts = nn.ModuleList([encoder, decoder, regressor, classifier]).to(device)
    optimiser = torch.optim.Adam(parts.parameters(), RATE, fused=True)
    mixed = product_dtype(config.precision, device) == torch.bfloat16

    features = normalize(features)
    for order in orders:
        # Equal parts, since batch normalisation can't take a last batch of one.
        for rows in order.to(device).tensor_split(max(1, len(order) // max(2, config.batch_size))):
            with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
                latent = encoder(features[rows]).relu()
                rebuilt, regressed, logits = (part(latent).float() for part in parts[1:])
            loss = (
                mse_loss(rebuilt, features[rows])
                + regression_loss(normalize(regressed), class_vectors[labels[rows]])
                + cross_entropy(logits, labels[rows])
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    trained: list[Any] = list(encoder.eval().requires_grad_(False))
    first, batch_norm, _, last = trained
    first = fuse_linear_bn_eval(first, batch_norm)
    return Layers(first.weight, first.weight[:, :0], last.weight, first.bias, last.bias)


def _perceptron(inputs: int, hidden: int, outputs: int, normalised: bool) -> nn.Sequential:
    middle = nn.BatchNorm1d(hidden) if normalised else nn.Identity()
    return nn.Sequential(
        nn.Linear(inputs, hidden), middle, nn.LeakyReLU(SLOPE), nn.Linear(hidden, outputs)
    )
