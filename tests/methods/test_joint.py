import numpy as np
import pytest
import torch

from tests.methods.tasks import assert_identical, make_trainer, metrics, snapshot, train
from zslray.methods.joint import Joint

EXACT = {"precision": "float32"}


@pytest.fixture(scope="module")
def trained():
    """A trainer, its Problem, and its state before the refinement."""
    trainer, problem = make_trainer("joint", EXACT)
    for index in range(Joint.shared_rounds(trainer.config)):
        trainer.train_round(index)
    shared = snapshot(trainer)
    return train(trainer, start=index + 1), problem, shared


@pytest.fixture(scope="module")
def composition(trained):
    settings = trained[0].config.model_dump(exclude=Joint.late_settings | {"composition_margin"})
    return make_trainer("composition", settings)


def test_it_explains_as_composition_does_and_classifies_better(trained, composition):
    (joint, problem, _), (alone, its_problem) = trained, composition
    assert metrics(joint, problem)["zsl"] > metrics(train(alone), its_problem)["zsl"]
    features, names = problem.held_out[:4], problem.task.schema.classes[-4:]
    np.testing.assert_array_equal(
        *(trainer.model().explain(features, names).attention for trainer in (joint, alone))
    )


def test_a_search_can_share_all_of_composition(trained):
    late = {
        "margin": 2,
        "prior": "uniform",
        "shrinkage": 3,
        "ridge": 1,
        "scale": 20,
        "anchor": 1,
        "prior_weight": 1,
        "iterations": 1,
        "score_components": 4,
        "score_weight": 2,
        "logit_weight": 1,
    }
    assert late.keys() <= Joint.late_settings
    other, _ = make_trainer("joint", EXACT | late)
    for index in range(Joint.shared_rounds(other.config)):
        other.train_round(index)
    assert_identical(other.weights, {name: trained[2][name] for name in other.weights})

    borrower, _ = make_trainer("joint", EXACT | late)
    borrower.restore(trained[2])
    assert_identical(*(train(each, start=index + 1).state() for each in (borrower, other)))


def test_the_model_assigns_the_pool_as_the_refinement_did(trained):
    """A given prior is met only if the model's scores are the ones that were balanced to it."""
    trainer, problem = make_trainer("joint", EXACT | {"prior": "oracle", "pool": "unseen"})
    trainer.restore(trained[2])
    model = train(trainer, start=Joint.shared_rounds(trainer.config)).model()
    shares = torch.tensor(model.scores(problem.task.pool[:], "unseen")).softmax(1).mean(0)
    np.testing.assert_allclose(shares, problem.true_prior, atol=0.003)
