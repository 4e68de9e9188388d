"""Non-negative orthogonal matching pursuit (the supplement's Algorithm 1), for many targets."""

from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

TOLERANCE = 1e-6


class Related(NamedTuple):
    """Both tensors are [targets, vectors]."""

    chosen: Tensor
    """True for the one to k vectors picked for each target."""
    weights: Tensor
    """Their least-squares weights, clipped at zero; zero for the others."""


def matching_pursuit(targets: ArrayLike | Tensor, vectors: ArrayLike | Tensor, k: int) -> Related:
    """Explain each of [t, a] `targets` by at most `k` of [b, a] `vectors`.

    Each step picks the vector whose signed correlation with the residual is highest. After the
    first pick, a target stops when no correlation is positive. A vector that the picked ones
    already span, such as a duplicate, is never picked.
    """
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    goals, atoms = torch.as_tensor(targets).double(), torch.as_tensor(vectors).double()
    gram, correlations = atoms @ atoms.T, goals @ atoms.T
    squares = gram.diagonal()
    lengths, least = squares.sqrt().clamp(min=1e-30), TOLERANCE * goals.norm(dim=1, keepdim=True)
    places = torch.arange(len(atoms), device=atoms.device)

    # Gram–Schmidt on the picked vectors, kept as coefficients of all vectors: no solve is needed.
    basis: list[tuple[Tensor, Tensor]] = []
    unspanned = squares.expand_as(correlations)
    chosen = torch.zeros_like(correlations, dtype=torch.bool)
    weights = torch.zeros_like(correlations)
    for step in range(min(k, len(atoms))):
        gain = (correlations - weights.relu() @ gram) / lengths
        useful = unspanned > TOLERANCE * squares
        best, pick = (gain * useful).max(1, keepdim=True)
        picked = (places == pick) & (best > least) if step else places == pick
        chosen |= picked

        direction = (picked & useful).double()
        moves = direction.sum(1, keepdim=True)
        for earlier, overlaps in basis:
            direction = direction - moves * overlaps.gather(1, pick) * earlier
        direction = direction * unspanned.gather(1, pick).clamp(min=1e-60).rsqrt()
        basis.append((direction, direction @ gram))
        unspanned = unspanned - basis[-1][1].square()
        weights = weights + (direction * correlations).sum(1, keepdim=True) * direction
    return Related(chosen, weights.relu().float())
