"""A backbone, parted where its learning blocks begin: a frozen trunk, and a tail."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import isqrt
from typing import Any

import torch
from torch import Tensor, nn

from zslray.encoders.images import ImageEncoder
from zslray.errors import InputError

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)


class _Reached(Exception):
    """Ends a pass at the tail, with what the tail was given."""


class Parted:
    """The model's own `forward` runs both parts, so every family is parted in the same way."""

    def __init__(self, encoder: ImageEncoder, blocks: int, blank: Tensor) -> None:
        """`blank` is a batch of pixels as `encoder.forward` takes them."""
        self.encoder, every = encoder, list(_blocks(encoder.network))
        if blocks > len(every):
            raise InputError(
                f"blocks is {blocks}, and {encoder.source.backbone} has {len(every)}. "
                "For the whole network, set it to 0."
            )
        self._first = every[-blocks] if blocks else encoder.network[0]
        self._frozen = self._run_before(self._first, blank)
        frozen = {part for module in self._frozen for part in module.modules()}
        self._learning = [part for part in encoder.network.modules() if part not in frozen]
        encoder.network.requires_grad_().apply(_avoid_crash)
        for module in self._frozen:
            module.requires_grad_(False)
        # Some are never used, such as a pooler beside the class token.
        encoder.forward(blank)[0].sum().backward()
        named = encoder.network.named_parameters()
        self.parameters = {name: weights for name, weights in named if weights.grad is not None}
        self.buffers = {
            f"{name}.{key}": buffer
            for name, module in encoder.network.named_modules()
            for key, buffer in module.named_buffers(recurse=False)
            if module not in frozen and buffer.is_floating_point()
        }

    def train(self, mode: bool) -> None:
        """The frozen part keeps its batch statistics, and has no dropout."""
        for module in self._learning:
            module.training = mode

    @torch.no_grad()
    def trunk(self, pixels: Tensor) -> Tensor:
        """[n, channels, height, width], or a transformer's [n, tokens, width]."""

        def stop(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            raise _Reached(inputs[0])

        try:
            with self._first.register_forward_pre_hook(stop):
                self.encoder.forward(pixels)
        except _Reached as reached:
            hidden: Tensor = reached.args[0]
        return hidden

    def tail(self, hidden: Tensor) -> Tensor:
        """Pooled features, from what the trunk gave."""
        with self._skipping():
            return self.encoder.forward(hidden)[0]

    @torch.no_grad()
    def check_parts(self, blank: Tensor, share: float) -> None:
        """Refuse a network whose blocks pass more to each other than one tensor."""
        try:
            hidden = self.trunk(blank)
            torch.testing.assert_close(self.tail(hidden), self.encoder.forward(blank)[0])
            self.tail(windows(hidden, torch.zeros(len(hidden), 2), share))
        except Exception:  # Each family fails in its own way.
            raise InputError(
                f"The frozen blocks of {self.encoder.source.backbone} can't be computed apart from "
                "the rest. Add: --set frozen_once=false"
            ) from None

    @torch.no_grad()
    def check_lone_image(self, blank: Tensor, share: float | None) -> None:
        """Refuse steps of one image, if batch normalisation would then get a single value."""

        def check(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            if inputs[0][:, 0].numel() == 1:
                raise InputError(
                    f"With batch_size=1, the batch normalisation of {self.encoder.source.backbone} "
                    "gets one value, and has no spread to divide by. Set batch_size to 2 or more."
                )

        with ExitStack() as hooks:
            for module in (each for each in self._learning if isinstance(each, BATCH_NORMS)):
                hooks.enter_context(module.register_forward_pre_hook(check))
            if share is None:
                self.encoder.forward(blank[:1])
            else:
                self.tail(windows(self.trunk(blank[:1]), torch.zeros(1, 2), share))

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        def unchanged(*inputs: Any, **named: Any) -> Any:
            return (*inputs, *named.values())[0]

        with ExitStack() as restoring:
            for module in self._frozen:
                module.forward = unchanged
                restoring.callback(delattr, module, "forward")
            yield

    @torch.no_grad()
    def _run_before(self, first: nn.Module, blank: Tensor) -> list[nn.Module]:
        """The modules that have done their work when `first` begins."""
        ended, before = list[nn.Module](), list[nn.Module]()
        with ExitStack() as hooks:
            for module in self.encoder.network.modules():
                hooks.enter_context(module.register_forward_hook(lambda m, *_: ended.append(m)))
            hooks.enter_context(first.register_forward_pre_hook(lambda *_: before.extend(ended)))
            self.encoder.forward(blank)
        inner = {part for module in before for part in module.modules() if part is not module}
        return [module for module in dict.fromkeys(before) if module not in inner]


def windows(grids: Tensor, places: Tensor, share: float) -> Tensor:
    """A square of each grid, with this `share` of its side. `places` are [n, 2], from 0 to 1."""
    if grids.ndim == 3:
        side = isqrt(grids.shape[1])
        extra, patches = grids.split([grids.shape[1] - side**2, side**2], 1)
        cut = windows(patches.mT.unflatten(2, (side, side)), places, share)
        return torch.cat([extra, cut.flatten(2).mT], 1)
    size = max(1, round(share * grids.shape[2]))
    corners = (places * (grids.shape[2] - size + 1)).long().tolist()
    cells = grids.permute(0, 2, 3, 1)
    parts = [grid[y : y + size, x : x + size] for grid, (y, x) in zip(cells, corners, strict=True)]
    return torch.stack(parts).permute(0, 3, 1, 2)


def _avoid_crash(module: nn.Module) -> None:
    """A CPU's backward pass crashes in two cases, which take their input in another form.

    They are a narrow, strided 1×1 convolution, and group normalisation with the channels last.
    """
    if isinstance(module, nn.GroupNorm):
        module.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    if isinstance(module, nn.Conv2d) and module.kernel_size == (1, 1) and module.in_channels < 16:
        (down, across), module.stride = module.stride, (1, 1)
        module.register_forward_pre_hook(lambda _, inputs: inputs[0][..., ::down, ::across])


def _blocks(module: nn.Module) -> Iterator[nn.Module]:
    """transformers keeps them in lists, and names their classes alike."""
    for child in module.children():
        listed = isinstance(module, nn.ModuleList | nn.Sequential)
        if listed and type(child).__name__.endswith(("Layer", "Block", "Residual")):
            yield child
        else:
            yield from _blocks(child)
