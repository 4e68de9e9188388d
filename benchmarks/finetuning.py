"""Time fine-tuning's steps against a plain PyTorch loop on the same images.

    python -m benchmarks.finetuning IMAGES [--backbone ID] [--batch 16] [--steps 3]

Each side takes a turn in every repeat. Times are medians of the seconds that a step took.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from zslray.data.dataset import Source
from zslray.encoders.images import load_backbone, pin_backbone
from zslray.encoders.pixels import Preprocessor
from zslray.hardware import best_device, describe_hardware
from zslray.methods.finetuning.trainer import Finetuning
from zslray.methods.fitting import advance, start
from zslray.methods.schema import Schema
from zslray.methods.task import Samples, Task
from zslray.methods.workers import Workers

CLASSES = 8
CASES = {
    "the whole network": {"blocks": 0},
    "the last blocks": {"frozen_once": False},
    "the last blocks, with the others computed once": {},
}


def plain_epoch(trainer):
    """The obvious loop, over images that are decoded already. The same weights learn."""
    task, device, batch = trainer.task, trainer.device, trainer.config.batch_size
    model = load_backbone(task.schema.source).to(device, memory_format=torch.channels_last).train()
    learning = {
        name for name, weights in trainer.backbone.named_parameters() if weights.requires_grad
    }
    learnt = [w.requires_grad_() for name, w in model.named_parameters() if name in learning]
    head = torch.nn.LazyLinear(CLASSES, device=device)
    optimiser = torch.optim.AdamW([*learnt, *head.parameters()], 1e-4)
    images, labels, size = (
        torch.tensor(task.train[:]),
        torch.tensor(task.labels),
        trainer.inputs.size,
    )

    def epoch():
        for rows in torch.randperm(len(images)).split(batch):
            top, left = np.random.randint(images.shape[1] - size + 1, size=2)
            pixels = images[rows, top : top + size, left : left + size].flip(2).to(device)
            with trainer.autocast():
                features = model((pixels / 127.5 - 1).permute(0, 3, 1, 2)).pooler_output
            loss = cross_entropy(head(features.flatten(1).float()), labels[rows].to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        loss.item()

    return epoch


def seconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--backbone", default="microsoft/resnet-50")
    for name, default in {"batch": 16, "steps": 3, "repeats": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, device = parser.parse_args(), best_device()
    source, count = pin_backbone(Source(backbone=options.backbone)), options.batch * options.steps
    preprocess = Preprocessor.of(source)
    pixels = replace(preprocess, size=preprocess.resize)(
        sorted(options.images.rglob("*.jpg"))[:count]
    )
    names = tuple(map(str, range(CLASSES)))
    schema = Schema(
        classes=names, seen_count=CLASSES, attributes=(), feature_shape=(), source=source
    )
    train, labels = Samples(pixels, np.arange(count)), np.arange(count) % CLASSES
    task = Task(schema, train, labels, np.eye(CLASSES), None, Samples.none(), "none", None)
    print(describe_hardware(device))
    for title, settings in CASES.items():
        sizes = {"batch_size": options.batch, "epochs": options.repeats + 1, "epoch_rounds": 1}
        config = Finetuning.config_type.parse(settings | sizes)
        trainer = start(Finetuning, config, task, 0, device, Workers())
        plain = plain_epoch(trainer)
        _, *turns = [(seconds(advance, trainer, at), seconds(plain)) for at in range(config.epochs)]
        ours, theirs = (median(side) / options.steps for side in zip(*turns, strict=True))
        print(f"{title}: {ours:.2f} s against {theirs:.2f} s, or {ours / theirs:.2f} times")


if __name__ == "__main__":
    main()
