"""A trainer's state after some number of rounds."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass

import safetensors.torch
import torch
from torch import Tensor

from zslray.storage import Folder, Format
from zslray.storage.formats import DamagedError

log = logging.getLogger(__name__)

CHECKPOINT = Format("checkpoint", 1, {"rounds": int})
STATE = "state.safetensors"


def tensor_file(tensors: Mapping[str, Tensor]) -> bytes:
    # Copied, since safetensors refuses tensors that share memory, as tied weights do.
    whole = torch.contiguous_format
    return safetensors.torch.save(
        {name: t.detach().to("cpu", copy=True, memory_format=whole) for name, t in tensors.items()}
    )


@dataclass(frozen=True)
class Checkpoints:
    folder: Folder

    def save(self, done: int, state: Mapping[str, Tensor], keep: int = 2) -> None:
        """Store the state after `done` rounds, and drop all but the last `keep`."""
        target = self.folder / f"{done:06}"
        target.write(STATE, tensor_file(state))
        CHECKPOINT.write(target, {"rounds": done})
        names = self._names()
        kept = [name for name in names if int(name) <= done][-keep:]
        for name in set(names) - set(kept):
            CHECKPOINT.remove(self.folder / name)

    def latest(self) -> tuple[int, dict[str, Tensor]]:
        """The rounds done and the state of the newest whole checkpoint, or 0 and nothing."""
        for name in reversed(self._names()):
            folder = self.folder / name
            if not CHECKPOINT.exists(folder):
                continue
            try:
                # The manifest first, so that a newer format is refused and not taken for damage.
                CHECKPOINT.read(folder)
                state = safetensors.torch.load(folder.read(STATE))
                return CHECKPOINT.read(folder, state)["rounds"], state
            except (DamagedError, FileNotFoundError, safetensors.SafetensorError):
                log.warning("The checkpoint %s is damaged; using the one before it.", folder)
        return 0, {}

    def _names(self) -> list[str]:
        """Oldest first, without whatever else people and their tools left in the folder."""
        return [name for name in self.folder.names() if re.fullmatch("[0-9]{6}", name)]
