import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import zslray
from tests.benchmark_files import write_benchmark
from zslray.data.limits import LIMITS


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read(100 if self.path.endswith("?cut") else -1))

    def log_message(self, *_):
        pass


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "xlsa17.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in write_benchmark(tmp_path / "files").iterdir():
            archive.write(file, f"xlsa17/data/CUB/{file.name}")
            archive.writestr(f"../../SUN/{file.name}", file.read_bytes())
        archive.writestr("../escaped.txt", "")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/xlsa17.zip"
        server.shutdown()


def test_one_download_serves_every_benchmark_and_nothing_escapes(url, cli, tmp_path, workspace):
    around = set(workspace.home.parent.iterdir())
    assert cli("data", "download", "cub", "--url", url, "--json").json["samples"]["train"] == 12
    (tmp_path / "xlsa17.zip").unlink()
    assert zslray.download_data("SUN", url=url).name == "sun"
    assert set(workspace.home.parent.iterdir()) == around
    assert {file.name for file in workspace.home.iterdir()} == {".locks", "datasets", "downloads"}
    with pytest.raises(zslray.InputError, match=r"has no APY/res101\.mat"):
        zslray.download_data("apy", url=url)


@pytest.mark.parametrize(
    ("path", "message"),
    [("absent.zip", "404"), ("xlsa17.zip?cut", "broke off"), ("files/res101.mat", "zip archive")],
)
def test_a_failed_download_leaves_nothing(url, workspace, path, message):
    with pytest.raises(zslray.InputError, match=message):
        zslray.download_data("cub", url=url.replace("xlsa17.zip", path))
    assert not any(file.is_file() for file in workspace.home.rglob("*"))


def test_a_member_past_the_limit_is_not_unpacked(url, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "xlsa17.zip", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("APY/res101.mat", bytes(1_000_000))
    monkeypatch.setitem(LIMITS, "bytes of archive", 100_000)
    with pytest.raises(zslray.InputError, match=r"res101\.mat has more than 100,000 bytes"):
        zslray.download_data("apy", url=url)
