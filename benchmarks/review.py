"""`Review` across fields, with the true labels as the answers.

    python -m benchmarks.review FOLDER [--draws 3] [--parts suggest audit]
    python -m benchmarks.review --speed SAMPLES

FOLDER is as for benchmarks.fields. Suggested answers come in four rounds of 25.
"""

import argparse
import os
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import normalize

import zslray
from benchmarks.fields import Job, dataset_of, draw, read_job
from tests.browser import browser
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.labelling import audit
from zslray.labelling.names.run import NamesRun
from zslray.labelling.review.page import serve
from zslray.labelling.review.session import Session
from zslray.storage import Workspace

ROUND, AUDIT = 25, 100


def review_of(job, home, seed):
    """The audit's order is fixed by the samples' content, so each draw changes its last bits."""
    os.environ["ZSLRAY_HOME"] = home
    noise = np.random.default_rng(seed).normal(0, 1e-6, job.features.shape).astype(np.float32)
    dataset = dataset_of(job._replace(features=job.features + noise), np.arange(0))
    zslray.save_data(dataset, name="job")
    workspace, spec = (
        Workspace.from_environment(),
        plan_run("names", dataset, {}, name="job", data="job"),
    )
    record = RunRecord.start(workspace, spec)
    list(NamesRun(record, dataset, workspace, torch.device("cpu")).rounds())
    truth = np.array(dataset.class_names)[job.truth]
    return zslray.Review("job"), pd.Series(truth, (np.arange(len(truth)) + 1).astype(str))


def suggested(review, truth):
    row = {}
    for done in range(ROUND, 5 * ROUND, ROUND):
        review.answer(truth[review.suggest(ROUND)["sample"]])
        row[f"right after {done}"] = np.mean(review.predictions["class"] == truth.to_numpy())
    return row


def audited(review, truth):
    review.answer(truth[review.audit(AUDIT)["sample"]])
    predictions, counts, accuracy = review.predictions, review.counts, review.accuracy
    right = np.mean(predictions["class"] == truth.to_numpy())
    true = truth.value_counts().reindex(counts["class"], fill_value=0).to_numpy()
    holds = (counts["low"] <= true) & (true <= counts["high"])
    return {
        "right": right,
        "accuracy's interval holds": accuracy.low - 1e-6 <= 100 * right <= accuracy.high + 1e-6,
        "confidence off": abs(predictions["probability"].mean() - right),
        "intervals hold": holds.mean(),
        "of present classes": holds[true > 0].mean(),
        "miscounted": abs(counts["count"] - true).sum() / 2 / len(truth),
    }


def speed(samples, classes=100, width=768):
    """Seconds on the page for made-up features, after 100 suggested answers and then an audit."""
    random = np.random.default_rng(0)
    words = normalize(random.normal(size=(classes, width)))
    labels = random.integers(classes, size=samples)
    features = normalize(words[labels] + random.normal(0, 0.3, (samples, width))).astype("f4")
    times = defaultdict(list)
    with TemporaryDirectory() as home:
        review, truth = review_of(Job(features, words.astype("f4"), 30.0, labels), home, 0)
        review.answer(truth[review.suggest(100)["sample"]])
        started = time.monotonic()
        with serve(Session("job")) as address, browser() as context:
            times["start, with the browser's"].append(time.monotonic() - started)
            page, started = context.new_page(), time.monotonic()
            page.goto(address)
            page.wait_for_selector("#counts button")
            page.wait_for_selector("#sample figure")
            times["open"].append(time.monotonic() - started)

            def refitted():
                while page.request.get(f"{address}state").json()["fitting"]:
                    time.sleep(0.05)

            for key, mode in (("t", "teaching"), ("a", "auditing"), ("t", "after the audit")):
                if key == "a":
                    review.answer(truth[review.audit(100)["sample"]])
                refitted()
                page.keyboard.press(key)
                for _ in range(3):
                    page.wait_for_timeout(500)
                    started, used = time.monotonic(), time.process_time()
                    times["next question"].append(page.evaluate(ANSWER) / 1000)
                    refitted()
                    times[f"refit, {mode}"].append(time.monotonic() - started)
                    times[f"refit, {mode}, CPU"].append(time.process_time() - used)
                times["next question, while refitting"].extend(
                    page.evaluate(ANSWER) / 1000 for _ in range(10)
                )
    for name, seconds in times.items():
        print(f"{name}: median {np.median(seconds):.3f}, most {max(seconds):.3f}")


ANSWER = """() => new Promise((done) => {
  const started = performance.now();
  new MutationObserver(() => done(performance.now() - started)).observe(sample, {childList: true});
  choices.firstChild.click();
})"""
PARTS = {"suggest": (suggested, ["all"]), "audit": (audited, ["all", "skewed", "third"])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    parser.add_argument("--stray", type=float, default=audit.STRAY)
    parser.add_argument("--concentration", type=float, default=audit.CONCENTRATIONS[-1])
    parser.add_argument("--speed", type=int)
    options = parser.parse_args()
    if options.speed:
        return speed(options.speed)
    audit.STRAY, audit.CONCENTRATIONS = options.stray, np.geomspace(1, options.concentration, 7)
    for judge, kinds in map(PARTS.get, options.parts):
        rows = []
        for path in sorted(options.folder.glob("*.npz")):
            for kind, seed in ((kind, seed) for kind in kinds for seed in range(options.draws)):
                with TemporaryDirectory() as home:
                    review, truth = review_of(draw(read_job(path), kind, seed), home, seed)
                    rows.append({"job": path.stem} | judge(review, truth))
        table = 100 * pd.DataFrame(rows).groupby("job").mean()
        table.loc["mean"] = table.mean()
        print(table.round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
