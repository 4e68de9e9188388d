"""Samples that are text."""

import numpy as np
import pandas as pd
import pytest

import zslray
from tests.finished_runs import finished_run
from zslray.data.dataset import Source
from zslray.encoders.text import embed_texts
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_features, read_samples
from zslray.readers.samples.tables import read_table

CLASSES = pd.DataFrame({"class": [*"abc"], "description": ["a late bill", "no power", "a leak"]})
TEXTS = [f"my {thing}, number {n} of them" for thing in ("bill", "lamp") for n in "uvwxyz"]
TICKETS = pd.DataFrame(
    {"id": [f"t{n}" for n in range(12)], "body": TEXTS, "label": [*"aaaaaabbbbbb"]}
)


@pytest.fixture
def read(text_encoder):
    return lambda table, **options: zslray.make_dataset(
        table, TICKETS["label"], CLASSES, text_encoder=text_encoder, **options
    )


def test_a_column_of_text_is_encoded_and_its_companions_are_not(read, text_encoder, write):
    expected = embed_texts(TEXTS, Source(text_encoder=text_encoder))[0]
    untidy = TICKETS.assign(y=[4] * 6 + [9] * 6, queue=["web", "mail"] * 6, day="2024-03-01")
    for data in (
        read(TEXTS),
        read(untidy.rename(columns={"body": "Anliegen"})),
        read_table(write(untidy.to_csv(sep=";")), CLASSES, Reading(encoder=text_encoder)),
    ):
        np.testing.assert_allclose(data.pooled, expected, atol=1e-6)
    split = TICKETS.assign(subject="my", body=[text[3:] for text in TEXTS])
    split.loc[0, ["subject", "body"]] = TEXTS[0], ""
    np.testing.assert_allclose(read(split[["subject", "body"]]).pooled, expected, atol=1e-6)
    numbered = untidy.assign(hours=np.pi).rename(columns={"id": "Ticket_ID"})
    samples = read_samples(numbered, Reading())
    assert (samples.names, samples.texts, samples.columns) == ([*TICKETS["id"]], TEXTS, ["body"])


def test_text_beside_numbers_needs_a_decision(read):
    table = TICKETS.assign(hours=np.random.default_rng(0).random(12))
    with pytest.raises(zslray.InputError, match="--keep 'body' or --ignore 'body'"):
        read(table)
    assert read(table, ignore=["body"]).pooled.shape == (12, 1)
    both = read(table, keep=["body"])
    raw = read_features(table.iloc[:, ::-1], both.source, 9)[1]
    np.testing.assert_allclose(raw, both.pooled, atol=1e-5)


def test_a_model_of_texts_takes_texts(read, workspace, write):
    zslray.save_data(data := read(TICKETS), name="tickets")
    finished_run(workspace, "prototypes", data="tickets")
    expected = zslray.predict("prototypes", data.pooled).drop(columns="sample")
    for given in (TICKETS, write("\n".join(["Body", *TEXTS]))):
        found = zslray.predict("prototypes", given)
        pd.testing.assert_frame_equal(found.drop(columns="sample"), expected, atol=1e-4)
    with pytest.raises(zslray.InputError, match="row 3, column 'body': the cell is empty"):
        zslray.predict("prototypes", TICKETS.replace(TEXTS[2], " "))
