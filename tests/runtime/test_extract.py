import os

import numpy as np
import pytest

from zslray import TrainingError
from zslray.data.encoder import Encoded
from zslray.runtime.extract import encode_batches

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("private_ray")]


def run(workspace, folder, fault):
    """Twelve batches of one file each, whose one byte is its feature. The tenth meets `fault`."""

    class Encoder:
        region_shape = (1, 1)

        def to(self, device, dtype):
            return self

        def encode(self, files):
            if files == [b"\x09"]:
                fault()
            return Encoded(np.float32([[files[0][0]]]), np.ones((1, 1, 1), np.float16))

    batches, received = {key: [str(folder / str(key))] for key in range(12)}, []
    for key in batches:
        (folder / str(key)).write_bytes(bytes([key]))
    encode_batches(workspace, Encoder(), batches, 0, lambda *batch: received.append(batch))
    return sorted((key, encoded.pooled.item()) for key, encoded in received)


def test_a_lost_encoder_is_replaced(workspace, tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)

    assert run(workspace, tmp_path, die_once) == [(key, key) for key in range(12)]
    assert (tmp_path / "died").exists()


def test_a_lasting_fault_ends_the_job_with_its_cause(workspace, tmp_path):
    with pytest.raises(TrainingError, match="division by zero"):
        run(workspace, tmp_path, lambda: 1 / 0)
