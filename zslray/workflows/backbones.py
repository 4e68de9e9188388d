"""Listing, pushing and removing the backbones that `finetune` stored."""

from dataclasses import dataclass

from zslray.data.tuned import BACKBONE, BACKBONES
from zslray.storage import Workspace


@dataclass(frozen=True)
class BackboneInfo:
    name: str
    fingerprint: str
    base: str
    """The backbone that it was tuned from."""
    data: str
    classes: list[str]
    """Those whose images it learnt from."""


def list_backbones() -> list[BackboneInfo]:
    """The tuned backbones in the home and in the shared storage."""
    workspace = Workspace.from_environment()
    found = {n: BACKBONE.read(BACKBONES.find(workspace, n)) for n in BACKBONES.names(workspace)}
    return [BackboneInfo(n, **{key: m[key] for key in BACKBONE.fields}) for n, m in found.items()]


def push_backbone(name: str) -> None:
    """Copy a tuned backbone to ZSLRAY_STORAGE, where every node of a cluster can fetch it."""
    BACKBONES.push(Workspace.from_environment().shared(), name)


def remove_backbone(name: str) -> None:
    """Delete a tuned backbone and its pushed copy. Models that carry it keep theirs."""
    BACKBONES.remove(Workspace.from_environment(), name)
