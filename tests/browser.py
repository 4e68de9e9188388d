"""Chromium, driven by Playwright. It reaches nothing but loopback."""

import shutil
from contextlib import contextmanager

import pytest

QUIET = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def browser():
    """Yields a context to open pages in. A script's error on any of them fails the test."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium: make test-all installs it")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-quic"])
        context, errors = launched.new_context(viewport={"width": 1366, "height": 768}), []
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
        launched.close()
    assert not errors
