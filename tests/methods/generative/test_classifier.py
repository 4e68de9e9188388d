import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.methods.tasks import make_trainer, metrics, train
from zslray.methods.generative.classifier import LDA_SHRINKAGE, TrainingSet, fit_lda


def test_classes_are_drawn_by_their_weights_whatever_their_sizes():
    labels = torch.tensor([2] * 900 + [0] * 90 + [1] * 10)
    examples = TrainingSet(torch.empty(1000, 0), labels, torch.tensor([1.0, 1, 2]))
    drawn = labels[examples.draw((100, 100), torch.Generator().manual_seed(0))].flatten()
    np.testing.assert_allclose(drawn.bincount() / len(drawn), [0.25, 0.25, 0.5], atol=0.02)


def test_lda_is_scikit_learns():
    torch.manual_seed(0)
    labels = torch.arange(300) % 4 % 3
    features = (torch.randn(300, 5) @ torch.randn(5, 5) + labels[:, None]).bfloat16()
    # scikit-learn scales the covariance down where ours only adds to it.
    part = LDA_SHRINKAGE / (1 + LDA_SHRINKAGE)
    theirs = LinearDiscriminantAnalysis("lsqr", part).fit(features.float(), labels)
    head = fit_lda(TrainingSet(features, labels), 3)
    np.testing.assert_allclose(head.weight, (1 - part) * theirs.coef_, atol=1e-4)
    priors = np.log(theirs.priors_)
    biases = (1 - part) * (theirs.intercept_ - priors) + priors + np.log(3)
    np.testing.assert_allclose(head.bias, biases, atol=1e-4)


@pytest.mark.parametrize("classifier", ["softmax", "lda"])
def test_synthesis_count_does_not_decide_the_balance(classifier):
    settings = {"classifier": classifier, "classifier_steps": 100, "precision": "float32"}
    trainer, problem = make_trainer("f-translator", settings)
    config, seen = train(trainer).config, []
    for changes in ({"synthesis_count": 30}, {"synthesis_count": 1500}, {"unseen_weight": 0}):
        trainer.config = config = config.model_copy(update=changes)
        seen.append(metrics(trainer, problem)["seen"])
    assert seen[1] == pytest.approx(seen[0], abs=6)
    assert seen[2] < seen[1] - 12
