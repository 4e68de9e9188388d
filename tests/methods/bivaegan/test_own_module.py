import pytest
import torch
from torch import nn

import zslray
from tests.methods.tasks import assert_identical, few_episodes
from zslray.data.store import open_dataset
from zslray.experiment.loop import Run
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.methods.ftranslator import FTranslator
from zslray.methods.workers import Workers


class Unregistered(zslray.BiVAEGAN):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        features, attributes = self.G.sizes.outputs, self.G.sizes.condition
        layers = nn.BatchNorm1d(features), nn.Dropout(0.1), nn.Linear(features, attributes)
        self.head = nn.Sequential(*layers)

    def generator_terms(self, made):
        error = self.head(made.real.features) - made.real.class_vectors
        return super().generator_terms(made) | {"head": (1, error.square().mean())}


class Registered(Unregistered):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.register("head", self.head, rate=0.01)


@pytest.fixture
def start(workspace):
    def start(method, name, workers=None):
        dataset, settings = open_dataset(workspace, "digit-sets"), method.recipes["tiny"]
        settings, method = {**settings, "checkpoint_seconds": 0}, f"{__name__}:{method.__name__}"
        spec = plan_run(method, dataset, settings, name=name, data="digit-sets")
        return Run(
            RunRecord.start(workspace, spec), dataset, workspace, torch.device("cpu"), workers
        )

    with few_episodes():
        yield start


def test_a_registered_module_learns_and_resumes_and_one_seed_gives_one_result(start):
    before = torch.get_rng_state()
    first, *_, last = (plain := start(Registered, "plain")).rounds()
    assert last.metrics["loss/head"] < first.metrics["loss/head"] / 2
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    next(start(Registered, "paused").rounds())
    list((resumed := start(Registered, "paused")).rounds())
    assert_identical(resumed.trainer.head.state_dict(), plain.trainer.head.state_dict())


def test_its_gradients_are_averaged_over_workers(start):
    class Cancelling(Workers):
        def average(self, tensor):
            tensor.zero_()

    run = start(Registered, "a", Cancelling())
    before = run.trainer.head[2].weight.clone()
    next(run.rounds())
    torch.testing.assert_close(run.trainer.head[2].weight, before, rtol=0.02, atol=0)


def test_a_parameter_that_nothing_would_train_is_refused(start):
    with pytest.raises(zslray.InputError, match=r"The term 'head' .* never be trained"):
        next(start(Unregistered, "a").rounds())
    (frozen := start(Unregistered, "b")).trainer.head.requires_grad_(False)
    assert "loss/head" in next(frozen.rounds()).metrics


class Late(Unregistered):
    def generator_terms(self, made):
        terms = super().generator_terms(made)
        return terms if made.unseen else terms | {"head": (1, terms["head"][1].detach())}


def test_so_is_one_that_a_term_reaches_only_after_the_warm_up(start):
    with pytest.raises(zslray.InputError, match="never be trained"):
        list(start(Late, "a").rounds())


class Zeroing(Registered):
    def generator_terms(self, made):
        self.head.zero_grad()
        return super().generator_terms(made)


class Translating(FTranslator):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.head = self.register("head", nn.Linear(self.G.sizes.outputs, 1), rate=0.01)

    def terms(self, latents, features, class_vectors):
        error = (self.head(features) - 3).square().mean()
        return super().terms(latents, features, class_vectors) | {"head": (1, error)}


@pytest.mark.parametrize("method", [Zeroing, Translating])
def test_a_registered_module_learns_in_other_methods_and_after_zero_grad(start, method):
    first, *_, last = start(method, "a").rounds()
    assert last.metrics["loss/head"] < 0.9 * first.metrics["loss/head"]
