"""A run that tunes a backbone. Its model is `prototypes` on the tuned features, with no pool."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslray.data import tuned
from zslray.data.dataset import Source, chunks
from zslray.encoders.images import save_backbone
from zslray.errors import TrainingError
from zslray.experiment.loop import Run
from zslray.experiment.model_files import CARRIED
from zslray.experiment.protocol import Problem, leak_notes
from zslray.methods.finetuning.batches import Pixels
from zslray.methods.finetuning.trainer import Finetuning
from zslray.methods.fitting import fit
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.trainer import Prototypes
from zslray.methods.task import Samples
from zslray.methods.trainer import Trainer
from zslray.storage import Folder
from zslray.storage.shelf import scratch


class FinetuningRun(Run):
    trainer: Finetuning
    scores_midway = False

    def _finalist(self) -> tuple[str, Trainer[Any], Problem]:
        trainer, problem, task = self.trainer, self.problem, self.problem.task
        with scratch(self.workspace) as directory:
            source = self._store(directory)
        train = self._encoded(trainer.inputs)
        held_out = self._encoded(Pixels(problem.held_out, trainer.network, trainer.device))
        about = {"feature_shape": (trainer.network.encoder.width,), "source": source}
        task = replace(task, schema=task.schema.model_copy(update=about), train=train)
        task = replace(task, pool=Samples(train[:0], np.arange(0)))
        config = PrototypesConfig(pool="none", margin=self.config.margin)
        method = fit(Prototypes, config, task, trainer.seed, trainer.device)
        return "prototypes", method, replace(problem, task=task, held_out=held_out)

    def _notes(self, scores: dict[str, float]) -> list[str]:
        """It has no pool and no test samples, by design."""
        return leak_notes(self.problem.task.schema, self.spec.split)

    def _store(self, directory: Path) -> Source:
        """Put the backbone where the run's model carries it, and return its features' Source."""
        schema = self.problem.task.schema
        base = schema.source
        save_backbone(self.trainer.backbone, base, directory)
        classes = dict.fromkeys([*tuned.classes_seen(base), *schema.classes[schema.seen]])
        manifest = tuned.seal(directory, str(base.backbone), self.dataset.origin["data"], classes)
        (carried := self.record.model_folder / CARRIED).remove()
        tuned.BACKBONE.copy(Folder.at(directory), carried, "Storing the backbone")
        pinned = {"backbone": self.spec.name, "revision": manifest["fingerprint"]}
        steps = base.preprocessing | tuned.tuning_step(manifest)
        return base.model_copy(update=pinned | {"preprocessing": steps})

    def _encoded(self, inputs: Pixels) -> Samples:
        rows = np.arange(len(inputs.samples))
        features = np.empty((len(rows), inputs.network.encoder.width), np.float32)
        with self.trainer.autocast():
            for part in chunks(features.shape):
                features[part] = inputs.unaugmented(rows[part]).cpu()
        if not np.isfinite(features).all():
            raise TrainingError("Training diverged in its last step. Try a lower learning rate.")
        return Samples(features, rows)
