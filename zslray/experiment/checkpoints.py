"""A trainer's state after some number of rounds."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import safetensors.torch
from torch import Tensor

from zslray.storage import Folder, Format

log = logging.getLogger(__name__)

CHECKPOINT = Format("checkpoint", 1)
STATE = "state.safetensors"


@dataclass(frozen=True)
class Checkpoints:
    folder: Folder

    def save(self, done: int, state: Mapping[str, Tensor], keep: int = 2) -> None:
        """Store the state after `done` rounds, and drop all but the last `keep`."""
        target = self.folder / f"{done:06}"
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
        target.write(STATE, safetensors.torch.save(tensors))
        CHECKPOINT.write(target, {"rounds": done})
        names = self.folder.names()
        kept = [name for name in names if int(name) <= done][-keep:]
        for name in set(names) - set(kept):
            CHECKPOINT.remove(self.folder / name)

    def latest(self) -> tuple[int, dict[str, Tensor]]:
        """The rounds done and the state of the newest whole checkpoint, or 0 and nothing."""
        for name in reversed(CHECKPOINT.names(self.folder)):
            folder = self.folder / name
            try:
                # Parsed here first: a damaged manifest is skipped, a newer format is refused.
                folder.read_json("manifest.json")
                state = safetensors.torch.load(folder.read(STATE))
            except (FileNotFoundError, ValueError, safetensors.SafetensorError):
                log.warning("The checkpoint %s is damaged; using the one before it.", folder)
                continue
            return CHECKPOINT.read(folder)["rounds"], state
        return 0, {}
