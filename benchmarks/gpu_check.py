"""Check on a GPU all that can run on one, then time the steps: `make gpu-check`.

The two devices draw different random numbers. So a GPU's score must lie among the CPU's seeds',
within POINTS, and its model must classify on the CPU as it did on the GPU. A resumed run and a
graphed one draw the same numbers as a plain one, and must reach its weights.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import asdict, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

NEEDS = (
    "It needs torch, numpy, scipy, scikit-learn, pandas, pyarrow, pillow, pydantic, safetensors, "
    "filelock, psutil, pyyaml, rich and charset-normalizer, and transformers for image "
    "models. It needs neither Ray nor MLflow."
)

try:
    import numpy as np
    import torch

    from zslray.data.dataset import Dataset, Source, numbered
    from zslray.data.store import EMBEDDED, open_dataset
    from zslray.encoders.images import ImageEncoder, pin_backbone
    from zslray.experiment.bench.timing import run_bench
    from zslray.experiment.finetuning import FinetuningRun
    from zslray.experiment.loop import Run
    from zslray.experiment.model_files import read_model
    from zslray.experiment.planning import plan_run
    from zslray.experiment.record import RunRecord
    from zslray.experiment.scoring import predict, score
    from zslray.hardware import has_cuda, unusable_gpu
    from zslray.methods.composition import batches
    from zslray.methods.precision import product_dtype
    from zslray.methods.registry import BUILT_IN, FINETUNING, find_method
    from zslray.storage import Workspace
except ModuleNotFoundError as error:
    sys.exit(f"{error.name} is not installed. {NEEDS}")

CPU = torch.device("cpu")
CPU_SEEDS = 3
POINTS = 8.0
RELOADED_POINTS = 0.5
DRIFT = 0.02
"""How far weights may differ, as a share of their norm: a GPU's sums come in any order."""
COSINE = 0.99


def data_for(workspace, method):
    """digit-sets. For `names`, each class's mean stands in for its words."""
    dataset = open_dataset(workspace, EMBEDDED)
    if method != "names":
        return dataset
    pooled = (dataset.pooled - dataset.pooled.mean(0)).astype(np.float32)
    means = [pooled[dataset.labels == label].mean(0) for label in range(len(dataset.class_names))]
    return replace(
        dataset,
        pooled=pooled,
        class_vectors=np.stack(means),
        attribute_names=numbered("text", pooled.shape[1]),
        attribute_embeddings=None,
        source=Source(preprocessing={"names": {"templates": ["{}"], "scale": 20.0}}),
    )


def train(workspace, method, settings, device, seed=0, pause=False):
    """A finished run and its test/zsl. With `pause`, it is resumed after its first round."""
    dataset, name = data_for(workspace, method), f"run{len(workspace.runs.names())}"
    spec = plan_run(method, dataset, settings, name=name, data=EMBEDDED, seed=seed)
    start = partial(Run, RunRecord.start(workspace, spec), dataset, workspace, device)
    if pause:
        next(start().rounds())
    run = start()
    assert run.done == pause, "the checkpoint was not found"
    *_, last = run.rounds()
    return run, last.metrics["test/zsl"]


def learns(workspace, method, settings, device):
    on_cpu = [train(workspace, method, settings, CPU, seed)[1] for seed in range(CPU_SEEDS)]
    run, zsl = train(workspace, method, settings, device)
    stored, problem = read_model(run.record.model_folder), run.problem
    reloaded = score(predict(stored, problem.held_out, problem.held_out_labels))["zsl"]
    low, high = min(on_cpu), max(on_cpu)
    good = low - POINTS <= zsl <= high + POINTS and abs(zsl - reloaded) <= RELOADED_POINTS
    return good, f"{zsl:.1f} on {device}, {reloaded:.1f} reloaded, {low:.1f}-{high:.1f} on cpu"


def ends_alike(workspace, method, settings, device, change, pause=False):
    plain, _ = train(workspace, method, settings, device)
    other, _ = train(workspace, method, settings | change, device, pause=pause)
    pairs = zip(plain.trainer.state().values(), other.trainer.state().values(), strict=True)
    pairs = [(a.detach().float().nan_to_num(), b.detach().float().nan_to_num()) for a, b in pairs]
    drift = max(float((a - b).norm() / a.norm().clamp(min=1e-9)) for a, b in pairs)
    return drift <= DRIFT, f"its state is within {drift:.1e} of a plain run's"


def method_checks(workspace, method, device, recipe):
    trainer = find_method(method)
    tiny = dict(trainer.recipes.get("tiny", {}))
    fields, chosen = trainer.config_type.model_fields, dict(trainer.recipes.get(recipe, tiny))
    yield f"{method} learns", partial(learns, workspace, method, chosen, device)
    # Few steps in float32, since adversarial training magnifies the last bit.
    exact = tiny | ({"precision": "float32"} if "precision" in fields else {})
    alike = partial(ends_alike, workspace, method, exact, device)
    if trainer.rounds(trainer.config_type.parse(tiny)) > 1:
        yield f"{method} resumes", partial(alike, {"checkpoint_seconds": 0}, pause=True)
    if "cuda_graphs" in fields:
        yield f"{method} graphs", partial(alike, {"cuda_graphs": True})


def reads_ahead(device):
    """Regions that don't fit on the GPU come in the same batches as those that do."""
    regions = np.random.default_rng(0).random((200, 9, 16)).astype(np.float16)
    same = []
    for share in (batches.GPU_SHARE, 0):
        with mock.patch.object(batches, "GPU_SHARE", share):
            source = batches.RegionBatches(np.arange(len(regions)) % 10, 8, device)
            source.load(regions)
        plan = source.draw(50, 0)
        read = torch.stack([batch for batch, _ in source.read(plan)])
        same.append(read.device.type == device.type and (read.cpu().numpy() == regions[plan]).all())
    return all(same), f"resident batches are right: {same[0]}, and those read ahead: {same[1]}"


def untrained_vit(folder):
    import transformers

    transformers.utils.logging.disable_progress_bar()
    transformers.set_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.ViTConfig(num_hidden_layers=2, patch_size=56, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor"}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return pin_backbone(Source(backbone=str(folder)))


def finetunes(home, device):
    """Both ways of feeding a backbone follow the CPU's losses, and end in a stored model."""
    if not find_spec("transformers"):
        return None, "it needs transformers"
    workspace, random, labels = Workspace(home), np.random.default_rng(0), np.arange(24) % 4
    colours = random.integers(0, 55, (5, 3))
    dataset = Dataset(
        class_names=numbered("class", 5),
        class_vectors=colours.astype(np.float32),
        attribute_names=tuple("rgb"),
        unseen_classes=np.array([4]),
        labels=labels,
        splits={"train": np.arange(24)},
        pixels=(random.integers(0, 200, (24, 224, 224, 3)) + colours[labels, None, None]).astype(
            np.uint8
        ),
        source=untrained_vit(home / "vit"),
        origin={"data": "colours"},
    )

    def losses(blocks, place):
        settings = find_method(FINETUNING).recipes["tiny"] | {"blocks": blocks, "head": "linear"}
        name = f"tuned{len(workspace.runs.names())}"
        record = RunRecord.start(
            workspace, plan_run(FINETUNING, dataset, settings, name=name, data="pixels")
        )
        run = FinetuningRun(record, dataset, workspace, place)
        curve = [entry.metrics["loss/class"] for entry in run.rounds()]
        assert read_model(record.model_folder).schema.source.backbone == name
        return np.array(curve)

    gap = max(np.abs(losses(blocks, device) / losses(blocks, CPU) - 1).max() for blocks in (0, 1))
    return gap <= DRIFT, f"its losses are within {gap:.1e} of the CPU's"


def encodes(folder, device):
    """An untrained ViT gives the CPU's features, so nothing is downloaded."""
    if not find_spec("transformers"):
        return None, "it needs transformers"
    encoder = ImageEncoder(untrained_vit(folder))
    pixels = np.random.default_rng(0).integers(0, 255, (40, 224, 224, 3), np.uint8)
    expected = encoder.encode_pixels(pixels)
    found = encoder.to(device, product_dtype("auto", device)).encode_pixels(pixels)
    least = min(
        float(torch.cosine_similarity(torch.tensor(a).float(), torch.tensor(b).float(), -1).min())
        for a, b in zip(expected, found, strict=True)
    )
    return least >= COSINE, f"the least cosine with the CPU's features is {least:.4f}"


def passes(title, check):
    started = time.monotonic()
    try:
        good, found = check()
    # One fault must not hide the others' results.
    except Exception as error:
        good, found = False, repr(error)
    verdict = "skip" if good is None else "ok  " if good else "FAIL"
    print(f"{verdict} {title}: {found} ({time.monotonic() - started:.0f} s)", flush=True)
    return verdict != "FAIL"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, epilog=NEEDS)
    parser.add_argument(
        "parts", nargs="*", default=[*BUILT_IN, "read-ahead", "encoder", "finetune"]
    )
    parser.add_argument("--device", default="cuda", help="cpu tries this script without a GPU")
    parser.add_argument("--recipe", default="demo", help="for methods that have it; else tiny")
    parser.add_argument("--no-bench", action="store_true")
    options = parser.parse_args(arguments)
    device, passed = torch.device(options.device), []
    if device.type == "cuda" and not has_cuda():
        sys.exit(unusable_gpu() or f"PyTorch {torch.__version__} finds no CUDA on this machine.")
    with tempfile.TemporaryDirectory() as home:
        others = {
            "read-ahead": partial(reads_ahead, device),
            "finetune": partial(finetunes, Path(home), device),
            "encoder": partial(encodes, Path(home, "backbone"), device),
        }
        for part in options.parts:
            checks = method_checks(Workspace(Path(home)), part, device, options.recipe)
            checks = [(part, others[part])] if part in others else checks
            passed += [passes(*check) for check in checks]
    if not options.no_bench:
        for name, value in asdict(run_bench(device, repeats=3)).items():
            print(name, value)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
