import os
import time

import pytest
import ray

from zslray import InputError, TrainingError
from zslray.runtime.data_jobs import map_on_ray, run_beside

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("private_ray")]


def doubled(fault):
    """Twelve numbers, of which the tenth meets `fault`."""

    def work(number):
        if number == 9:
            fault()
        return 2 * number

    return map_on_ray(work, range(1, 13), gpus=0, fetch=lambda item: item - 1, in_order=True)


def test_a_lost_worker_is_replaced(tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)

    assert list(doubled(die_once)) == list(range(0, 24, 2))
    assert (tmp_path / "died").exists()


def test_an_item_that_kills_every_worker_is_given_up_and_named(tmp_path):
    def work(number):
        if number == 2:
            (tmp_path / str(os.getpid())).touch()
            os._exit(1)

    with pytest.raises(TrainingError, match=r"^Part 2 was lost with its worker 4 times"):
        list(map_on_ray(work, range(4), gpus=0, least=4, name="Part {}".format))
    assert len(list(tmp_path.iterdir())) == 4


def test_a_lasting_fault_ends_the_job_with_its_cause():
    with pytest.raises(TrainingError, match="division by zero"):
        list(doubled(lambda: 1 / 0))


def test_a_workers_refusal_is_the_users_to_read():
    def refuse():
        raise InputError("No such column.")

    with pytest.raises(InputError, match=r"^No such column\.$"):
        list(doubled(refuse))
    with pytest.raises(InputError, match=r"^No such column\.$"):
        run_beside(refuse)


def test_an_interrupted_job_gives_its_cpus_back():
    results = doubled(lambda: time.sleep(3600))
    next(results)
    with pytest.raises(KeyboardInterrupt) as kept:
        results.throw(KeyboardInterrupt)
    everything = ray.remote(num_cpus=ray.cluster_resources()["CPU"])(lambda: "free")
    assert ray.get(everything.remote(), timeout=120) == "free", kept


def test_the_user_caps_the_workers(monkeypatch):
    monkeypatch.setenv("ZSLRAY_ENCODERS", "1")
    processes = map_on_ray(lambda _: time.sleep(2) or os.getpid(), range(8), gpus=0)
    assert len(set(processes)) == 1
