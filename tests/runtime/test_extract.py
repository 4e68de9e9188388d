import os
import time

import numpy as np
import pytest
import ray

from zslray import TrainingError
from zslray.data.encoders.images import Encoded
from zslray.runtime.extract import encode_batches

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("private_ray")]


def run(folder, fault, receive=None):
    """Twelve batches of one file each, whose one byte is its feature. The tenth meets `fault`."""

    class Encoder:
        region_shape = (1, 1)

        def to(self, device, dtype):
            return self

        def preprocess(self, files):
            return files

        def encode_pixels(self, files):
            if files == [b"\x09"]:
                fault()
            return Encoded(np.float32([[files[0][0]]]), np.ones((1, 1, 1), np.float16))

    batches, received = {key: [str(folder / str(key))] for key in range(12)}, []
    for key in batches:
        (folder / str(key)).write_bytes(bytes([key]))
    encode_batches(Encoder(), batches, 0, receive or (lambda *b: received.append(b)))
    return sorted((key, encoded.pooled.item()) for key, encoded in received)


def test_a_lost_encoder_is_replaced(tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)

    assert run(tmp_path, die_once) == [(key, key) for key in range(12)]
    assert (tmp_path / "died").exists()


def test_a_lasting_fault_ends_the_job_with_its_cause(tmp_path):
    with pytest.raises(TrainingError, match="division by zero"):
        run(tmp_path, lambda: 1 / 0)


def test_an_interrupted_job_gives_its_cpus_back(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept:
        run(tmp_path, lambda: time.sleep(3600), interrupt)
    everything = ray.remote(num_cpus=ray.cluster_resources()["CPU"])(lambda: "free")
    assert ray.get(everything.remote(), timeout=120) == "free", kept
