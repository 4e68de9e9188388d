"""What a checkpoint holds: a trainer's `state`, and that of its optimisers and schedulers.

Those make their state as they go, so it has no place in `state`, whose keys are fixed.
"""

import json
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from zslray.methods.trainer import OPTIMISER, Trainer

PARTS = f"{OPTIMISER}attributes"
"""The key of their outline and their plain values, as JSON. Their tensors' keys start with it."""


class Resumable:
    """Made from a trainer that has not trained yet."""

    def __init__(self, trainer: Trainer[Any]) -> None:
        self.trainer, self._keys = trainer, set(trainer.state())
        self._parts = dict(_optimisers(trainer))
        self._first = _plain(self._outlined()[1])

    def state(self) -> dict[str, Tensor]:
        if not self._parts:
            return self.trainer.state()
        outline, leaves = self._outlined()
        theirs = {key: leaf for key, leaf in leaves.items() if isinstance(leaf, Tensor)}
        # A trainer may list their tensors too. Each is stored once, where it can be restored.
        own, places = self.trainer.state(), {tensor.data_ptr() for tensor in theirs.values()}
        if type(self.trainer).restore is Trainer.restore:
            own = {k: t for k, t in own.items() if k in self._keys or t.data_ptr() not in places}
        places = {tensor.data_ptr() for tensor in own.values()}
        theirs = {key: tensor for key, tensor in theirs.items() if tensor.data_ptr() not in places}
        # What training has not changed is a setting, and trials that share a stage differ in those.
        changed = dict(_plain(leaves).items() - self._first.items())
        text = json.dumps([outline, changed], default=float)
        return own | theirs | {PARTS: torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}

    def resume(self, done: int, saved: Mapping[str, Tensor]) -> int:
        """Give every worker the checkpoint that rank 0 has, and return its rounds."""
        trainer, workers = self.trainer, self.trainer.workers
        trainer.restore({key: t for key, t in saved.items() if not key.startswith(PARTS)})
        if workers.count > 1:
            for tensor in (state := trainer.state()).values():
                workers.broadcast(tensor.detach())
            trainer.restore(state)
        theirs = {key: t for key, t in saved.items() if key.startswith(PARTS)}
        done, theirs = workers.share((done, theirs))
        if PARTS in theirs:
            outline, changed = json.loads(theirs[PARTS].numpy().tobytes())
            for name, state in _filled(outline, self._outlined()[1] | changed | theirs).items():
                self._parts[name].load_state_dict(state)
        return done

    def _outlined(self) -> tuple[Any, dict[str, Any]]:
        leaves: dict[str, Any] = {}
        states = {name: part.state_dict() for name, part in self._parts.items()}
        return _outline(states, PARTS, leaves), leaves


def _optimisers(trainer: Trainer[Any]) -> Iterator[tuple[str, Optimizer | LRScheduler]]:
    """Its attributes, and those in an attribute that is a list or a dictionary."""
    for name, value in vars(trainer).items():
        members = list(value.values()) if isinstance(value, dict) else value
        for place, part in enumerate(members if isinstance(members, list | tuple) else [value]):
            if isinstance(part, Optimizer | LRScheduler):
                yield f"{name}.{place}", part


def _outline(value: Any, key: str, leaves: dict[str, Any]) -> Any:
    """Nested dictionaries and lists, with each leaf moved to `leaves` and its key in its place."""
    if isinstance(value, dict):
        return {"items": [[k, _outline(item, f"{key}.{k}", leaves)] for k, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_outline(item, f"{key}.{place}", leaves) for place, item in enumerate(value)]
    leaves[key] = value
    return key


def _filled(outline: Any, leaves: Mapping[str, Any]) -> Any:
    if isinstance(outline, dict):
        return {key: _filled(item, leaves) for key, item in outline["items"]}
    if isinstance(outline, list):
        return [_filled(item, leaves) for item in outline]
    return leaves.get(outline)


def _plain(leaves: Mapping[str, Any]) -> dict[str, Any]:
    return {key: leaf for key, leaf in leaves.items() if isinstance(leaf, Real | str | None)}
