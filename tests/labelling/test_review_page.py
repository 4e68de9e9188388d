import json
import threading
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit
from urllib.request import urlopen

import pandas as pd
import pytest

import zslray
from benchmarks.review import review_of
from tests.browser import browser
from tests.labelling.test_review import clusters
from tests.processes import command
from tests.tiny_backbones import COLOURS, colour_folders
from zslray.labelling.answers import Answer
from zslray.labelling.review.page import serve
from zslray.labelling.review.session import Session

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def run(tmp_path, siglip, brief_uploads):
    photos = colour_folders(tmp_path / "photos", 12)
    (photos / "red" / "00.png").rename(photos / "red" / '"><b>.png')
    return zslray.label(photos, [*COLOURS, MARKUP], backbone=siglip).name


def test_only_its_own_page_gets_in(run):
    with serve(Session(run)) as address:
        place = urlsplit(address)

        def status(path, body=None, **headers):
            connection = HTTPConnection(place.netloc)
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            with connection.getresponse() as response:
                connection.close()
                return response.status

        home, own, answer = place.path, f"http://{place.netloc}", {"answers": {"0": "red"}}
        assert status(home) == status(f"{home}pictures/small/35") == 200
        assert status("/") == status("/state") == status(f"{home[:-2]}%C3%A9/state") == 403
        assert status(f"{home}state", Host="elsewhere.test") == 400
        assert status(f"{home}state", Origin="http://127.0.0.1:1") == 403
        assert status(f"{home}answers", answer) == 403
        assert status(f"{home}pictures/small/36") == status(f"{home}static/../page.py") == 404
        assert status(f"{home}answers", {"answers": {"-1": "red"}}, Origin=own) == 404
        assert status(f"{home}answers", {"answers": {"0": 3}}, Origin=own) == 400
        assert not Session(run).answers
        assert status(f"{home}answers", answer, Origin=own) == 200
        assert status(f"{home}save", {"": 0}, Origin=own) == status(f"{home}labels.xlsx") == 200
        with pytest.raises(zslray.InputError, match="another with --port"), serve(None, place.port):
            pass
    assert Session(run).answers == {0: Answer("red", False)}


def test_the_server_ends_only_after_its_requests(run):
    session, begun = Session(run), threading.Event()
    session.answer({0: "red"})
    save = session.save
    session.save = lambda: begun.set() or time.sleep(2) or save()
    with serve(session) as address:
        connection = HTTPConnection((place := urlsplit(address)).netloc)
        connection.request("POST", f"{place.path}save", "{}", {"Origin": f"http://{place.netloc}"})
        begun.wait()
    assert not [thread for thread in threading.enumerate() if "request" in thread.name]
    with connection.getresponse() as response:
        assert json.load(response)["run"] == save().name
    connection.close()


def test_the_page_learns_any_answer_and_outlasts_a_refit_that_fails(workspace, monkeypatch):
    review, truth = review_of(clusters(40), str(workspace.home), 0)

    def settled():
        while True:
            with urlopen(f"{address}state") as response:
                if not (state := json.load(response))["fitting"]:
                    return state
            time.sleep(0.05)

    with serve(Session("job")) as address:
        first = settled()
        with monkeypatch.context() as patch:
            patch.setattr("zslray.labelling.review.fitting.Learner.__call__", lambda *_: 1 / 0)
            review.answer(truth[:1])
            failed = settled()
        review.answer(truth[1:2])
        mended = settled()
    assert (failed["answered"], failed["fit"]) == (1, first["fit"])
    assert "could not learn from the answers: division" in failed["fault"]
    assert ("fault" in mended, mended["fit"] == first["fit"]) == (False, False)


def opened(context, server):
    server.until(lambda: "http://" in server.out)
    (page := context.new_page()).goto(next(w for w in server.out.split() if w.startswith("http")))
    return page


@pytest.mark.slow
def test_a_folder_is_corrected_by_keyboard_and_the_answers_outlive_the_server(run):
    with browser() as context:
        from playwright.sync_api import expect

        def press(page, *keys, progress):
            asked = page.locator("#sample figure").get_attribute("data-row")
            for key in keys:
                page.keyboard.press(key) if key == "Enter" else page.keyboard.type(key)
            expect(page.locator("#progress")).to_contain_text(progress)
            expect(page.locator("#sample figure")).not_to_have_attribute("data-row", asked)

        with command("review", run) as server:
            page = opened(context, server)
            press(page, "0", progress="1 of 36")
            press(page, "u", progress="0 of 36")
            press(page, "/", "a newt", "Enter", progress="1 of 36")
            expect(page.locator("#counts")).to_contain_text("a newt")
            expect(page.locator("#counts")).to_contain_text(MARKUP)
            other = opened(context, server)
            press(other, "/", "onerr", "Enter", progress="2 of 36")
            page.keyboard.press("a")
            expect(page.locator("#purpose")).to_contain_text("at random")
            for done in range(1, 11):
                folder = page.locator("#sample figure").get_attribute("title").split("/")[-2]
                press(page, "/", folder, "Enter", progress=f"{done} at random")
            expect(page.locator("#accuracy")).to_contain_text("% right")

        with command("review", run) as server:
            page = opened(context, server)
            expect(page.locator("#progress")).to_contain_text("12 of 36 answered, 10 at random")
            page.keyboard.press("b")
            expect(page.locator("#confirm")).to_contain_text("Confirm these")
            page.keyboard.press("ArrowRight")
            page.keyboard.press("Enter")
            expect(page.locator("#question")).to_be_visible()
            page.keyboard.press("0")
            expect(page.locator("#progress")).to_contain_text("13 of 36")
            # An export waits for the refit, which may move some of the screen's samples.
            with page.expect_download():
                page.get_by_text("Excel").click()
            unanswered = 1 + page.locator("#cards figure:not(:has(.person, mark))").count()
            page.keyboard.press("c")
            expect(page.locator("#progress")).to_contain_text(f"{12 + unanswered} of 36")
            with page.expect_download() as download:
                page.get_by_text("CSV").click()
            people = pd.read_csv(download.value.path()).query("decided_by == 'person'")
            server.popen.send_signal(2)
            assert server.status() == 0
            saved = server.err.split()[-1]
    assert len(people) == 12 + unanswered
    assert {"a newt", MARKUP, "(none)"} <= {*people["class"]}
    assert list(zslray.predict(saved, list(people["sample"]))["class"]) == list(people["class"])
