"""The driver's peak memory in `predict --out FOLDER/`, as the input grows.

    python benchmarks/scale.py SCRATCH 1000000 10000000

It uses the Ray at RAY_ADDRESS, if that is set, and SCRATCH must then be a folder that nodes share.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.dataset as ds

import zslray

FEATURES, CLASSES, FILE = 32, 20, 1_000_000
CENTRES = np.random.default_rng(0).normal(size=(CLASSES, FEATURES))


def rows(count, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(CLASSES, size=count)
    features = (CENTRES[labels] + random.normal(size=(count, FEATURES))).astype(np.float32)
    return pd.DataFrame(features).add_prefix("f"), labels


def main(scratch, *sizes):
    data = zslray.make_dataset(*rows(4000, 0), CENTRES, unseen=["0", "1", "2"])
    zslray.save_data(data, name="scale")
    zslray.train("eszsl", "scale", name="scale", in_process=True)
    for size in map(int, sizes):
        source, out = Path(scratch, f"in-{size}"), Path(scratch, f"out-{size}")
        source.mkdir(parents=True)
        for start in range(0, size, FILE):
            table = rows(min(FILE, size - start), 1 + start)[0]
            table.assign(id=table.index + start).to_parquet(source / f"{start}.parquet")
        # A child that is forked from a large process would inherit its peak.
        measure = (
            "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
        )
        predict = [sys.executable, "-m", "zslray", "predict", "scale", source, "--out", f"{out}/"]
        started = time.monotonic()
        peak = int(subprocess.check_output([sys.executable, "-c", measure, *predict]).split()[-1])
        seconds, names = time.monotonic() - started, ds.dataset(out).to_table(["sample"])["sample"]
        distinct = pc.count_distinct(names).as_py()
        print(f"{size:,} rows: {len(names):,} answers to {distinct:,} samples,", end=" ")
        print(f"{seconds:.0f} s, {peak / 1024:.0f} MB in the driver", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
