"""From a folder and a list of names to a table, a contact sheet, a data set and a run."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from zslray.calibration.scored_pool import ScoredPool, rejection_notes
from zslray.data import store
from zslray.data.classes import ClassTable
from zslray.data.dataset import UNLABELLED, Dataset, Floats, Source
from zslray.data.names import NameIndex
from zslray.data.samples import NONE, SKIPPED, SampleTable
from zslray.encoders import captions
from zslray.encoders.encode import encode
from zslray.encoders.hub import locate
from zslray.encoders.images import pin_backbone
from zslray.encoders.text import TEXT_ENCODER, pin_text_encoder
from zslray.errors import InputError
from zslray.experiment.given import recorded_reject, stored_samples, write_samples
from zslray.experiment.model_files import read_model
from zslray.experiment.pool import RunPool
from zslray.experiment.record import RUN, RunRecord
from zslray.labelling.contact_sheet import MARK, contact_sheet
from zslray.labelling.names.config import NamesConfig
from zslray.labelling.review.session import Session
from zslray.methods.assignments import KEPT
from zslray.methods.precision import product_dtype
from zslray.progress import with_progress
from zslray.readers.arranging import NO_LABEL
from zslray.readers.classes.reader import read_classes
from zslray.readers.classes.wording import Worded
from zslray.readers.reading import Reading
from zslray.readers.samples.examples import read_examples, without_copies
from zslray.readers.samples.reader import Given, read_samples
from zslray.reports.counts import count_table
from zslray.reports.predictions import check_request, prediction_table
from zslray.reports.tables import check_fits, write_table
from zslray.storage import Workspace, user_path, write_whole
from zslray.workflows import bulk, execute
from zslray.workflows.inputs import mention_added, run_anywhere
from zslray.workflows.predict import check_target, check_writable
from zslray.workflows.results import run_result
from zslray.workflows.train import plan_runs

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class LabelResult:
    """What `label` found."""

    name: str
    """Of the run and its data set or, where a review has answers, of the run that has those."""
    run_id: str | None
    """MLflow's id; None if MLflow could not be reached."""
    predictions: pd.DataFrame
    """As from `predict`."""
    counts: pd.DataFrame
    """As from `count`, with any rejected samples as `(none)`."""
    sheet: Path
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        tables = {key: getattr(self, key).to_dict("records") for key in ("predictions", "counts")}
        run = {"name": self.name, "run_id": self.run_id}
        return run | {"sheet": str(self.sheet), "notes": self.notes} | tables

    def __repr__(self) -> str:
        samples = (self.predictions["rank"] == 1).sum()
        return f"LabelResult({self.name!r}, samples={samples}, classes={len(self.counts)})"


def label(
    samples: Given,
    classes: Worded,
    *,
    backbone: str | None = None,
    templates: Sequence[str] = (),
    examples: str | Path | pd.DataFrame | None = None,
    out: str | Path | None = None,
    sheet: str | Path | None = None,
    name: str | None = None,
    top: int = 1,
    reject: float | None = None,
    settings: Mapping[str, Any] | None = None,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
    gpus: float | None = None,
    skip_bad: bool = False,
    text: Collection[str] = (),
    class_column: str | None = None,
    sample: int = bulk.SAMPLE,
) -> LabelResult:
    """Sort pictures or texts into classes known by their words alone.

    `out`, `top`, `reject`, `skip_bad` and `text` are as in `predict`, and `ignore` and `keep` as
    in `import_table`.

    Args:
        samples: A folder of pictures or documents, a table or a file that lists texts or pictures'
            paths, or a list of texts, paths or images.
        classes: A file, a list of names, a dict of descriptions by name, or a table.
        class_column: The column of that table, or the key of that file, that holds the names.
        backbone: A SigLIP or CLIP model or, for texts, a sentence encoder.
        templates: Captions with `{}` where the class goes. Their vectors are averaged.
        examples: Labelled samples, in a folder for each class or in a table. They may add classes.
        sheet: Where the contact sheet goes: by default beside `out`, or else in the home.
        name: For the data set and the run.
        settings: Of the method `names`.
        gpus: Encode pictures on Ray, with this share of a GPU for each encoder.
        sample: With a folder for `out`, so many samples are drawn at random to learn from. The
            result describes those, and the folder holds the predictions for all.
    """
    workspace, reading = Workspace.from_environment(), Reading(ignore, keep, text, class_column)
    check_request(top, reject)
    execute.check_request(gpus)
    NamesConfig.parse(settings or {})
    templates = captions.check_templates(templates)
    target = check_target(out, samples, classes, examples)
    described = read_classes(classes, reading, worded=True)
    if bulk.is_folder(out):
        from zslray.workflows.bulk.jobs import predict_folder, random_sample

        given, begun = random_sample(samples, str(out), reading, sample, workspace.home / "samples")
        name, skip_bad = name or begun, True
    else:
        given = without_copies(read_samples(samples, reading), examples)
        reading.finish()
    if given.numbers is not None:
        raise InputError("Words can't sort numbers. Give pictures or texts to label.")
    shown = given.take([])
    if examples is not None:
        shown = read_examples(examples, given, described.names, outputs=_earlier_labels)
    described = _with_examples(described, shown.labels)
    check_fits(target, len(given.names) * min(top, len(described.names)))
    name = execute.new_name("label", given.title) if name is None else name
    size = len(given.names) + len(shown.labels)
    before = _earlier(workspace, name, described, range(0 if skip_bad else size, size + 1))
    page = _sheet_path(sheet, target) or workspace.home / "sheets" / f"{name}.html"

    source = _source(given, backbone, before)
    dataset, given = _encoded(described, given, shown, source, templates, gpus, skip_bad)
    dataset = store.save_dataset(workspace, name, dataset)
    specs = plan_runs(workspace, "names", dataset, None, settings, [{"name": name}], data=name)
    record = RunRecord.start(workspace, specs[0])
    # A finished run's counts and scores rest on the rejection that it was first given.
    first = recorded_reject(record.folder) if record.finished else reject
    write_samples(record.folder, given, first)
    run = run_result(execute.run_all(workspace, specs, gpus=0, in_process=True), name)

    session = Session(name)
    scored = replace(session.fit().scored, reject=reject)
    model, notes = scored.model, (*run.notes, *rejection_notes(scored.model, reject))
    if session.answers:
        run = session.save()
        earlier = f"{len(session.answers):,} samples have answers from a review, so {run.name}"
        notes = (f"{earlier} is the run {name} with those.", *run.notes)
    if (first or 0) != (reject or 0):
        notes += (f"For count and review, the run keeps --reject {first or 0:g}, as at first.",)
    notes += _overruled(shown, given, scored)
    if examples is None and (labelled := sum(label not in NO_LABEL for label in given.labels)):
        notes += (
            f"{labelled:,} samples have a label, which was not used. To score the run by them: "
            f"zslray evaluate {name} --truth FILE. To learn from them, add --examples FILE.",
        )
    ranked = scored
    if top > KEPT:
        ranked = ScoredPool.of(model, session.pool.batches(), "all", reject, top)
    predictions = prediction_table(ranked.answered(scored.said), given.names, given.kept, top)
    counts = count_table(scored.classes, scored.counts())
    if target:
        write_table(predictions, target)
    pool = given.take(given.kept)
    write_whole(page, contact_sheet(name, scored, pool, notes).encode())
    if bulk.is_folder(out):
        options: dict[str, Any] = {"top": top, "reject": reject, "text": text, "gpus": gpus}
        runs = {"run": name, "predictor": run.name}
        total = predict_folder(model, samples, str(out), runs=runs, **options)["samples"]
        notes += (f"It learnt from {len(pool):,} random samples, and labelled {total.sum():,}.",)
    return LabelResult(run.name, run.run_id, predictions, counts, page, notes)


def _earlier_labels(samples: SampleTable) -> Iterator[Floats]:
    """The samples' probabilities in each run that has labelled them, and in its review."""
    workspace = Workspace.from_environment()
    records = (RunRecord.whole(workspace.runs / name) for name in RunRecord.names(workspace))
    for record in sorted(filter(None, records), key=lambda record: record.created, reverse=True):
        # A run that is damaged, or has lost its data set, shows nothing.
        with suppress(InputError):
            given = stored_samples(record.folder) if record.finished else None
            if given and None not in (rows := samples.rows_in(given.take(given.kept))):
                run = RunPool(workspace, record, read_model(record.model_folder))
                yield replace(run.scored(), reject=None).chances[np.array(rows)]
                yield Session(record.spec.name).fit().scored.chances[np.array(rows)]


def _with_examples(listed: ClassTable, labels: Sequence[str]) -> ClassTable:
    described = listed.including(labels)
    mention_added(described.names, listed.names)
    if described.attributes and not labels:
        log.warning("The attributes in %s count only with --examples to learn from.", listed.file)
    if len(set(described.names) - {NONE}) < 2:
        raise InputError(
            f"{listed.file} lists one class, {listed.names[0]!r}. List two or more, one on each "
            "line, such as the thing that you look for and the things that it comes among."
        )
    for name in {NONE, SKIPPED}.intersection(listed.names):
        raise InputError(f"A class is named {name!r}, as samples without one are. Rename it.")
    return described


def _overruled(shown: SampleTable, given: SampleTable, scored: ScoredPool) -> tuple[str, ...]:
    """A note, if some examples among the samples have got another class."""
    got, index = dict(zip(given.kept, scored.chosen, strict=True)), NameIndex(scored.classes)
    last = dict(zip(shown.matches, shown.labels, strict=True))
    if not (lost := [row for row in got if row in last and got[row] != index.find(last[row])]):
        return ()
    return (
        f"{len(lost):,} examples did not keep their label, such as {given.names[lost[0]]}. "
        "A review answered them otherwise, or the model can't tell them from an example with "
        "another label.",
    )


def _earlier(workspace: Workspace, name: str, described: ClassTable, sizes: range) -> Source:
    """How the job of this name was encoded, if it was given before. Another job is refused."""
    execute.check_owner_name(workspace, "run", name)
    if name in store.dataset_names(workspace):
        stored = store.open_dataset(workspace, name)
        if stored.class_names == described.names and len(stored.labels) in sizes:
            return stored.source
    elif not RUN.exists(workspace.runs / name):
        return Source()
    raise InputError(
        f"{name!r} already names a data set or a run, of other samples or classes. Choose another "
        "name, or give none. The pictures won't be encoded again."
    )


def _source(given: SampleTable, backbone: str | None, earlier: Source) -> Source:
    """The pinned encoder. A job that is given again encodes its texts by the steps that it took."""
    if given.pictures:
        captions.check_reads_text(backbone or captions.IMAGE_TEXT_MODEL)
        return pin_backbone(Source(backbone=backbone or captions.IMAGE_TEXT_MODEL))
    step = earlier.preprocessing.get("texts")
    if step and step["encoder"] == locate(backbone or TEXT_ENCODER)[0]:
        return Source(columns=tuple(step["columns"]), preprocessing={"texts": step})
    return pin_text_encoder(Source(), given.columns, backbone)


def _sheet_path(sheet: str | Path | None, table: Path | None) -> Path | None:
    if sheet is None and table is None:
        return None
    path = user_path(sheet) if sheet is not None else Path(str(table)).with_suffix(".html")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The contact sheet goes to an .html file, and {path} is none.")
    if sheet is None and path.exists():
        with path.open(errors="replace") as page:
            if page.read(len(MARK)) != MARK:
                raise InputError(f"{path} would be overwritten. Name another file with --sheet.")
    return check_writable(path)


def _encoded(
    described: ClassTable,
    given: SampleTable,
    examples: SampleTable,
    source: Source,
    templates: Sequence[str],
    gpus: float | None,
    skip_bad: bool,
) -> tuple[Dataset, SampleTable]:
    """The data set, and the given samples with every fault that was found.

    Every class is unseen. The samples are the pool, and the examples follow them.
    """
    parts, dtype = [given, examples], product_dtype("auto", torch.device("cpu"))
    if given.texts:
        # A text's batch decides its vector's last bits, and so the data set's fingerprint.
        parts, dtype = [SampleTable.joined(given.title, parts)], torch.float32
    run = partial(run_anywhere, gpus=gpus)
    encoded = [
        encode(part, source, skip_bad=skip_bad, run=run, gpu=gpus != 0).warn() for part in parts
    ]
    both = SampleTable.joined(given.title, [each.samples for each in encoded])
    given = replace(given, faults={row: f for row, f in both.faults.items() if row < len(given)})
    if not (count := len(given.kept)):
        raise InputError("No sample is left to label.")
    vectors, source = captions.embed_classes(described, source, templates, dtype)
    batches = (batch for each in encoded for batch in each.batches)
    features = np.concatenate(list(with_progress("Encoding", len(both.kept), batches)))
    index, files = NameIndex(described.names), both.take(both.kept).pictures
    labels = [index.find(examples.labels[row - len(given)]) for row in both.kept[count:]]
    paths = tuple(str(file.absolute()) for file in files if isinstance(file, Path))
    dataset = Dataset(
        class_names=described.names,
        class_vectors=vectors,
        attribute_names=captions.attribute_names(described, vectors),
        unseen_classes=np.arange(len(vectors)),
        labels=np.array([UNLABELLED] * count + labels),
        splits={"unlabelled": np.arange(count)},
        examples=np.arange(count, len(features)),
        pooled=features,
        image_paths=paths if len(paths) == len(features) else None,
        source=source,
        origin={"reader": "label", "semantics": Path(described.file).name},
    )
    return dataset, given
