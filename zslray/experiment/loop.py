"""The one loop that drives any trainer: under Ray Train, in a Tune trial, or in process."""

import time
from collections.abc import Iterator
from typing import Any, get_args

import torch
from torch import Tensor

from zslray.calibration.calibrated import calibration_of
from zslray.calibration.counts import Counts
from zslray.calibration.fitting import finished_model
from zslray.calibration.rehearsal import Rehearsal
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Dataset, Floats
from zslray.errors import InputError, TrainingError
from zslray.experiment.checkpoints import Checkpoints
from zslray.experiment.metrics import METRICS, best_on_test
from zslray.experiment.model_files import carry_backbone, offer_backbone, write_model
from zslray.experiment.pictures import with_pictures
from zslray.experiment.planning import problem_of
from zslray.experiment.protocol import Problem, leak_notes
from zslray.experiment.record import Outcome, Round, RunRecord
from zslray.experiment.scoring import count_arrays, predict, score, score_arrays
from zslray.hardware import describe_hardware, memory_gb
from zslray.methods.fitting import advance, start
from zslray.methods.precision import Precision, product_dtype
from zslray.methods.resuming import Resumable
from zslray.methods.trainer import OPTIMISER, Trainer, seeded
from zslray.methods.workers import Workers
from zslray.storage import Workspace


class Run:
    """One worker's part in a run whose record exists. Only rank 0 scores and writes."""

    scores_midway = True

    def __init__(
        self,
        record: RunRecord,
        dataset: Dataset,
        workspace: Workspace,
        device: torch.device,
        workers: Workers | None = None,
    ) -> None:
        self._clock = time.monotonic()
        self.record, self.dataset, self.workspace = record, dataset, workspace
        self.spec = spec = record.spec
        self.config = spec.config
        self.workers = workers or Workers()
        self.leads = self.workers.rank == 0
        method = spec.trainer_type
        self.problem = problem_of(spec, dataset)
        self.trainer = start(
            method, self.config, self.problem.task, spec.seed, device, self.workers
        )
        self.rehearsal = Rehearsal(self.trainer)
        self.total = method.rounds(self.config)
        self.shared = method.shared_rounds(self.config) if spec.study else 0
        self.stage = Checkpoints(workspace.stages / spec.stage_key())
        self.resumable = Resumable(self.trainer)
        self.done = self.resumable.resume(*self._starting_point() if self.leads else (0, {}))
        self.precision = self._precision()
        # The running totals that a resumed run carries on from.
        self._totals: dict[str, float] = {}
        for entry in record.rounds() if self.leads else []:
            if entry.number <= self.done:
                self._totals |= entry.metrics
        self._saved = time.monotonic()

    def rounds(self) -> Iterator[Round]:
        """Train the remaining rounds, yielding after each on every rank.

        When the last is yielded, the record is finished.
        """
        while self.done < self.total - 1:
            losses = self._train_round()
            entry = self._log(losses) if self.leads else Round(number=self.done, metrics=losses)
            if self.leads and time.monotonic() - self._saved >= self.config.checkpoint_seconds:
                self.record.checkpoints.save(self.done, self.resumable.state())
                self._saved = time.monotonic()
            yield entry
        losses = self._train_round() if self.done < self.total else {}
        yield self._finish(losses) if self.leads else Round(number=self.done, metrics=losses)

    def train_shared_stage(self) -> None:
        """Train, unless it is stored, only the stage that a search's trials have in common."""
        while self.done < self.shared:
            self._train_round()

    def _precision(self) -> str | None:
        """None if a user's method means something else by the setting. Every rank must ask."""
        asked = dict(self.config).get("precision", "float32")
        if asked not in get_args(Precision):
            return None
        return str(product_dtype(asked, self.trainer.device, self.workers)).removeprefix("torch.")

    def _starting_point(self) -> tuple[int, dict[str, Tensor]]:
        if self.spec.refit_of is not None:
            trained = RunRecord.open(self.workspace, self.spec.refit_of)
            offer_backbone(trained.model_folder)
            done, saved = trained.checkpoints.latest()
            if done != self.total:
                raise InputError(f"The run {self.spec.refit_of!r} has no final checkpoint.")
            return done, saved
        done, saved = self.record.checkpoints.latest()
        return self.stage.latest() if done < self.shared and not saved else (done, saved)

    def _train_round(self) -> dict[str, float]:
        named = advance(self.trainer, self.done)
        self.done += 1
        if self.leads and self.done == self.shared:
            self.stage.save(self.done, self.resumable.state())
        return {f"loss/{name}": value for name, value in named.items()}

    def _log(self, losses: dict[str, float], scores: dict[str, float] | None = None) -> Round:
        """Record a round. Test scores appear under `test/` only when the run ends."""
        split, metrics = self.spec.split, dict(losses)
        due = self.scores_midway and self.done % self.config.eval_every == 0
        if scores is None and due and (split == "val" or self.spec.oracle):
            model = finished_model(self.trainer, False, rehearsal=self.rehearsal).model
            scores = score(predict(model, self.problem.held_out, self.problem.held_out_labels))
        for name, value in (scores or {}).items():
            if split == "val" or self.done == self.total:
                metrics[f"{split}/{name}"] = value
        if scores and self.spec.oracle:
            metrics |= best_on_test(scores, self._totals)

        prior, truth = self.trainer.prior(), self.problem.true_prior
        shares = None if prior is None else prior.cpu().numpy()
        if shares is not None and truth is not None:
            metrics["prior/tv"] = float(abs(shares - truth).sum() / 2)
        elapsed, self._clock = time.monotonic() - self._clock, time.monotonic()
        metrics["time/seconds"] = self._totals.get("time/seconds", 0.0) + elapsed
        metrics["memory/peak_gb"] = max(
            memory_gb(self.trainer.device), self._totals.get("memory/peak_gb", 0.0)
        )
        self._totals |= metrics
        entry = Round(number=self.done, metrics=metrics, prior=self._by_class(shares))
        if not self.spec.is_trial and (estimates := self.trainer.prior_by_iteration()):
            curves = dict(zip(entry.prior or {}, torch.stack(estimates).T.tolist(), strict=True))
            entry.prior_curves = {name: curves[name] for name in entry.largest_shares()}
        self.record.add_round(entry)
        return entry

    def _finalist(self) -> tuple[str, Trainer[Any], Problem]:
        """The method and the trainer that give the run's model, and what it is scored on."""
        return self.spec.method, self.trainer, self.problem

    def _count(self, pool: ScoredPool) -> tuple[Counts | None, list[str] | None]:
        """The counts to record, with their classes unless those are the model's last ones."""
        calibration = calibration_of(pool.model)
        return calibration.pool_counts() if calibration else None, None

    def _finish(self, losses: dict[str, float]) -> Round:
        record, state = self.record, self.resumable.state()
        weights = {name: value for name, value in state.items() if not name.startswith(OPTIMISER)}
        if self.spec.refit_of is None:
            record.checkpoints.save(self.done, weights, keep=1)
        method, trainer, problem = self._finalist()
        rehearsal = self.rehearsal if trainer is self.trainer else None
        with seeded(self.spec.seed, "model"):
            model, doubts, pool = finished_model(
                trainer, not self.spec.is_trial, rehearsal=rehearsal
            )
        predictions = predict(model, problem.held_out, problem.held_out_labels)
        arrays, counted = score_arrays(predictions), None
        # A trial keeps its weights, from which a refit makes the model and the figures.
        if not self.spec.is_trial:
            counts, counted = self._count(pool.take(problem.pool_places)) if pool else (None, None)
            arrays |= count_arrays(counts)
            write_model(record.model_folder, method, model)
            doubts += carry_backbone(record.model_folder, model.schema.source, self.workspace)
            arrays |= with_pictures(self.trainer.arrays(), model, problem, self.dataset)
        record.write_arrays(arrays)
        scores = score(predictions)
        is_fitted = self.config.margin == "auto" and model.schema.seen_count
        entry = self._log(losses | ({"margin": model.config.margin} if is_fitted else {}), scores)
        outcome = Outcome(
            state="finished",
            metrics={k: v for k, v in entry.metrics.items() if not k.startswith("loss/")},
            refits=[self._refit(changes) for changes in self.spec.refits],
            prior=entry.prior,
            true_prior=self._by_class(problem.true_prior),
            model_schema=problem.task.schema,
            counted=counted,
            counts_checked=not (calibration := calibration_of(model)) or calibration.checked,
            notes=self._notes(scores) + doubts,
            hardware=describe_hardware(self.trainer.device),
            threads=torch.get_num_threads(),
            precision=self.precision,
        )
        record.end(outcome)
        return entry

    def _refit(self, changes: dict[str, Any]) -> dict[str, float]:
        """The trainer and its rehearsal are at hand, so this costs only the model's fit."""
        self.trainer.config = self.config.parse(self.config.model_dump() | changes)
        try:
            with seeded(self.spec.seed, "model"):
                model = finished_model(self.trainer, False, rehearsal=self.rehearsal).model
            scores = score(predict(model, self.problem.held_out, self.problem.held_out_labels))
        except TrainingError:
            return {}
        fitted = {"margin": model.config.margin} if self.trainer.config.margin == "auto" else {}
        return fitted | {f"val/{name}": value for name, value in scores.items()}

    def _by_class(self, shares: Floats | None) -> dict[str, float] | None:
        task = self.problem.task
        names = task.schema.classes[task.pool_classes]
        return None if shares is None else dict(zip(names, shares.tolist(), strict=True))

    def _notes(self, scores: dict[str, float]) -> list[str]:
        notes = leak_notes(self.problem.task.schema, self.spec.split)
        pool = self.problem.task.pool_kind
        if pool == "none" and self.config.model_copy(update={"pool": "auto"}).uses_pool:
            notes.append("There is no unlabelled pool, so the method ran inductively.")
        if pool == "unseen" and "harmonic" in scores:
            notes.append(
                "pool=unseen tells the method which samples are unseen, which flatters harmonic."
            )
        if pool == "unseen" and len(self.dataset.splits["unlabelled"]):
            notes.append("pool=unseen takes all of your unlabelled samples for unseen classes'.")
        if pool != "none" and self.config.given_prior == "oracle":
            notes.append("prior=oracle gave the method the pool's true class shares.")
        if pool != "none" and self.spec.shares and self.spec.fold is not None:
            notes.append("The prior has no shares for validation classes, so they got equal ones.")
        if self.config.shots:
            notes.append(f"shots={self.config.shots} gave the method labels of unseen classes.")
        missing = [name for name in METRICS if name not in scores]
        if missing and self.problem.task.schema.seen_count:
            notes.append(
                f"No labelled test samples can give {', '.join(missing)}; "
                "train --validate estimates them."
            )
        return notes
