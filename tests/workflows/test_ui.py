import os
import shutil
import socket

import pytest

import zslray
from tests.processes import Process, alive, command, free_ports, wait_for


def test_a_busy_port_is_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        printed = cli("ui", "--port", taken.getsockname()[1])
    assert (printed.status, "--port" in printed.err) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_the_runs(mlflow_db, tmp_path):
    zslray.train("eszsl", "digit-sets", name="shown-in-the-browser", in_process=True)
    (port,) = free_ports(1)
    browser = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
    browser += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    # No name resolves, so the browser reaches nothing but the server.
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    browser += [f"--user-data-dir={tmp_path}", "--window-size=1600,900"]
    browser += ["--no-sandbox"] * (os.geteuid() == 0)
    with command("ui", "--port", port) as server:
        server.until(lambda: "http://" in server.out)
        (address,) = [word for word in server.out.split() if word.startswith("http://")]
        with Process(*browser, "--virtual-time-budget=20000", "--dump-dom", address) as page:
            assert (page.status(), "shown-in-the-browser" in page.out) == (0, True)
        offspring = server.offspring()
        server.popen.terminate()
        wait_for(lambda: not alive(offspring), 30)
