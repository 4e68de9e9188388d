import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes import s3_server
from zslray.errors import InputError
from zslray.storage import Workspace, claims
from zslray.storage.claims import claim, is_claimed


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as uri:
        yield uri


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def shared(request, workspace):
    if request.param == "disk":
        return workspace
    return Workspace(workspace.home, request.getfixturevalue("bucket"))


def test_a_name_is_held_only_while_its_block_lasts(shared):
    with claim(shared, ["a", "b"]):
        assert (is_claimed(shared, "b"), is_claimed(shared, "c")) == (True, False)
        with pytest.raises(InputError, match="running 'b'"), claim(shared, ["c", "b"]):
            pass
    with claim(shared, ["b", "c"]):
        assert not is_claimed(shared, "a")


def test_of_several_that_arrive_together_exactly_one_gets_the_name(shared):
    refused = []

    def contend(number):
        try:
            with claim(shared, ["wanted"]):
                deadline = time.monotonic() + 30
                while len(refused) < 3 and time.monotonic() < deadline:
                    time.sleep(0.05)
        except InputError:
            refused.append(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(contend, range(4)))
    assert len(refused) == 3


@pytest.mark.slow
def test_a_killed_holders_lease_runs_out(bucket, workspace):
    shared = Workspace(workspace.home, bucket)
    folder = shared.storage / "claims" / "left"
    # Its clock ran a day ahead.
    folder.write("0-killed", f"{time.time() + 86400} 1".encode())
    with claim(shared, ["left"]):
        assert "0-killed" not in folder.names()
    assert claims.SILENCE_SECONDS + claims.BEAT_SECONDS < 20
