"""Any method as a scikit-learn classifier, trained in this process with nothing stored."""

import logging
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from zslray.calibration.fitting import finished_model
from zslray.data.dataset import Floats
from zslray.errors import InputError, unknown
from zslray.experiment.planning import plan_run, problem_of
from zslray.experiment.recipes import read_recipe
from zslray.methods.fitting import fit
from zslray.methods.registry import find_method
from zslray.methods.trainer import seeded
from zslray.readers.samples.arrays import dataset_for_fitting
from zslray.storage import Workspace

log = logging.getLogger(__name__)


class ZeroShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that also predicts classes of which `fit` saw no sample.

    Args:
        class_vectors: A [classes, attributes] array, or what `make_dataset` takes as attributes.
        method: A built-in method's name, or `module:Class`.
        among: The candidates: `all`, `unseen` (the classes not in `y`), or a list of classes.
        recipe: A built-in recipe, a YAML file of settings, a search or a run.
        settings: Changes to the recipe.
        device: Where PyTorch trains and predicts.
        random_state: The seed.

    Attributes:
        classes_: Every class that has a vector, sorted.
        unseen_classes_: Those that had no labelled sample.
        model_: The trained `Model`.
    """

    def __init__(
        self,
        class_vectors: Any,
        method: str = "prototypes",
        among: Any = "all",
        *,
        recipe: str | None = None,
        settings: Mapping[str, Any] | None = None,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.class_vectors = class_vectors
        self.method = method
        self.among = among
        self.recipe = recipe
        self.settings = settings
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """`y` indexes the vectors' rows, or names them. -1 marks the unlabelled pool."""
        method = find_method(self.method)
        if y is None:
            raise InputError("This estimator requires y to be passed, but the target y is None.")
        X = validate_data(self, X, allow_nd=method.features == "regions", ensure_min_samples=2)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        if y.dtype.kind not in "OU":
            check_classification_targets(y)
        dataset, labels = dataset_for_fitting(X, y, self.class_vectors)
        order = np.argsort(labels)
        self.classes_ = labels[order]
        self._names = np.array(dataset.class_names, object)[order]
        self.unseen_classes_ = self.classes_[np.isin(order, dataset.unseen_classes)]
        self._candidates()

        only_unseen = isinstance(self.among, str) and self.among == "unseen"
        settings = {"pool": "unseen"} if only_unseen else {}
        if self.recipe is not None:
            settings |= read_recipe(Workspace.from_environment(), self.method, self.recipe, dataset)
        settings |= self.settings or {}
        seed = self.random_state
        seed = seed if isinstance(seed, int) else check_random_state(seed).randint(2**31 - 1)
        spec = plan_run(self.method, dataset, settings, name="fit", data="X", seed=seed)
        task = problem_of(spec, dataset).task
        trainer = fit(method, spec.config, task, spec.seed, torch.device(self.device))
        with seeded(spec.seed, "model"):
            self.model_, notes, _ = finished_model(trainer)
        for note in notes:
            log.info(note)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """[n, len(classes_)] calibrated probabilities, which are 0 outside `among`."""
        check_is_fitted(self, "model_")
        regions = len(self.model_.schema.feature_shape) > 1
        X, columns = validate_data(self, X, allow_nd=regions, reset=False), self._candidates()
        chances = np.zeros((len(X), len(self.classes_)))
        chances[:, columns] = self.model_.probabilities(X, self._names[columns].tolist())
        chances /= chances.sum(1, keepdims=True)
        return chances

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each sample."""
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def _candidates(self) -> NDArray[np.intp]:
        """Their positions in `classes_`."""
        among, groups = self.among, {"all": self.classes_, "unseen": self.unseen_classes_}
        if isinstance(among, str) and among not in groups:
            raise unknown("group of classes", among, groups)
        wanted = list(groups[among] if isinstance(among, str) else among)
        columns = pd.Index(self.classes_).get_indexer(wanted)
        if not wanted:
            raise InputError(f"among={among!r} leaves no class to predict.")
        if (columns < 0).any():
            raise unknown("class", str(wanted[columns.argmin()]), list(map(str, self.classes_)))
        return np.unique(columns)
