"""A benchmark of six classes with four samples each, in the xlsa17 layout."""

import h5py
import numpy as np
from scipy.io import savemat


def benchmark():
    random, numbers = np.random.default_rng(0), np.arange(1, 25).reshape(6, 4)
    samples = {
        "features": random.random((5, 24)),
        "labels": np.repeat(np.arange(1, 7), 4)[:, None].astype(np.uint8),
        "image_files": np.array([[f"/makers/images/{n}.jpg"] for n in range(24)], object),
    }
    rows = {
        "trainval_loc": numbers[:4, :3],
        "train_loc": numbers[:2, :3],
        "val_loc": numbers[2:4, :3],
        "test_seen_loc": numbers[:4, 3],
        "test_unseen_loc": numbers[4:],
    }
    names = np.array([[name] for name in ("ant", "bee", "cat", "dog", "émeu", "fox")], object)
    splits = {key: value.reshape(-1, 1).astype(np.uint16) for key, value in rows.items()}
    return samples, splits | {"att": random.random((3, 6)), "allclasses_names": names}


def write_benchmark(folder, save=savemat, **changes):
    """A change to None leaves a key out."""
    folder.mkdir(parents=True, exist_ok=True)
    for file, variables in zip(("res101.mat", "att_splits.mat"), benchmark(), strict=True):
        changed = {key: changes.get(key, value) for key, value in variables.items()}
        save(folder / file, {key: value for key, value in changed.items() if value is not None})
    return folder


def save_version_7_3(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, value in variables.items():
            if value.dtype == object:
                units = (np.frombuffer(text.encode("utf-16-le"), "<u2") for text in value.ravel())
                cells = [
                    file.create_dataset(f"#refs#/{key}{number}", data=text[:, None]).ref
                    for number, text in enumerate(units)
                ]
                file[key] = np.array([cells], h5py.ref_dtype)
            else:
                file[key] = value.T
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
