"""Linear algebra that works around the faults of PyTorch's CPU libraries."""

import torch
from torch import Tensor

LARGE = 1 << 19
"""Weights below which oneDNN's set-up costs more than it saves."""
ONEDNN = getattr(torch.ops.mkldnn, "_linear_pointwise", None)
"""A private operator, which a build may lack, as macOS's does."""


def eigen(scatter: Tensor) -> tuple[Tensor, Tensor]:
    """A symmetric matrix's rising eigenvalues, and its eigenvectors."""
    try:
        values, vectors = torch.linalg.eigh(scatter)
        if vectors.isfinite().all():
            return values, vectors
    except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
        pass
    # In float32, the scatter of a few samples may not converge.
    values, vectors = torch.linalg.eigh(scatter.double())
    return values.to(scatter.dtype), vectors.to(scatter.dtype)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """inputs · weightᵀ + bias.

    PyTorch gives float32 products to MKL, which takes half as long again as oneDNN on AMD's
    processors. oneDNN's operator has no derivative, so autograd's products stay with MKL.
    """
    tracked = torch.is_grad_enabled() and (inputs.requires_grad or weight.requires_grad)
    suits = weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= LARGE
    if ONEDNN is not None and suits and not tracked and torch.backends.mkl.is_available():
        product: Tensor = ONEDNN(inputs, weight, bias, "none", [], "")
        return product
    return torch.nn.functional.linear(inputs, weight, bias)
