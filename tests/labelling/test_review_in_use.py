"""The page as people use it: in two tabs, with double clicks, skips, undos and reloads."""

import re
from contextlib import ExitStack
from urllib.parse import urlsplit

import pandas as pd
import pytest

import zslray
from benchmarks.review import review_of
from tests.browser import browser
from tests.labelling.test_review import clusters
from zslray.experiment.given import write_samples
from zslray.labelling.review.page import serve
from zslray.labelling.review.session import Session

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def context():
    with browser() as context:
        yield context


@pytest.fixture
def truth(workspace):
    """Of the run `job`, which has the names of its first two classes mixed up."""
    return review_of(clusters(160, swapped=True), str(workspace.home), 0)[1].to_list()


@pytest.fixture
def open_tab(context, truth):
    with serve(Session("job")) as address, ExitStack() as tabs:

        def open_tab(key=None):
            (page := tabs.enter_context(context.new_page())).goto(address)
            expect(page.locator("#sample figure")).to_be_visible()
            return enter(page, key) if key else page

        yield open_tab


def enter(page, key):
    page.keyboard.press(key)
    expect(page.locator("nav [aria-current=true] kbd")).to_have_text(key)
    return page


def asked(page):
    return int(page.locator("#sample figure").get_attribute("data-row"))


def shown(page):
    return page.locator("#cards figure").evaluate_all("all => all.map((f) => +f.dataset.row)")


def answer(page, name):
    """By the search, or None to skip. It returns once the page has moved on."""
    row = asked(page)
    page.keyboard.type("s" if name is None else f"/{name}\n")
    expect(page.locator(f"#sample figure[data-row='{row}']")).to_be_hidden()
    return row


def settle(page, answered):
    expect(page.locator("#progress")).to_have_text(re.compile(f"^{answered} of"))
    expect(page.locator("body")).not_to_have_class("fitting")


def stored():
    return {row: answer.name for row, answer in Session("job").answers.items()}


def browse(page, name):
    page.locator(f"#counts [data-name='{name}']").click()
    expect(page.locator("#heading")).to_contain_text(name)
    return page


def correct(page, truth, rows):
    for row in rows:
        page.locator(f"#cards [data-row='{row}']").click()
        expect(page.locator("#question")).to_be_visible()
        answer(page, truth[row])


def turn(page):
    heading = page.locator("#heading").inner_text()
    page.keyboard.press("n")
    expect(page.locator("#heading")).not_to_have_text(heading)


def test_two_tabs_get_different_questions_and_see_a_conflict(open_tab, truth):
    first, second = open_tab(), open_tab()
    assert asked(first) != asked(second)
    assert asked(enter(first, "a")) != asked(enter(second, "a"))
    for page in (first, second):
        browse(page, truth[2]).locator("#cards figure").first.click()
        expect(page.locator("#question")).to_be_visible()
    row = answer(first, "newt")
    second.keyboard.press("0")
    expect(second.locator("#message")).to_contain_text("Another tab has answered 'newt'")
    expect(second.locator("#choices")).to_contain_text("Take the answer back")
    assert stored() == {row: "newt"}
    answer(second, "toad")
    assert stored() == {row: "toad"}


def test_a_double_click_answers_only_what_was_seen(open_tab, truth):
    def double_click(selector):
        """Slow enough for the page to have changed before the second click."""
        page.locator(selector).first.hover(position={"x": 60, "y": 15})
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            page.wait_for_timeout(400)

    seen = {asked(page := open_tab())}
    double_click("#choices button")
    assert stored().keys() == seen
    browse(page, truth[2])
    double_click("#cards figure:nth-child(3)")
    expect(page.locator("#question")).to_be_visible()
    assert stored().keys() == seen
    page.keyboard.press("Escape")
    expect(page.locator("#question")).to_be_hidden()
    seen |= {*shown(page)}
    double_click("#confirm")
    assert stored().keys() == seen


def test_an_undo_brings_back_the_earlier_choices(open_tab):
    choices = (page := open_tab()).locator("#choices").inner_text()
    row = answer(page, "None of these")
    assert stored() == {row: "(none)"}
    page.keyboard.press("u")
    expect(page.locator(f"#sample figure[data-row='{row}']")).to_be_visible()
    answer(page, "newt")
    settle(page, 1)
    page.keyboard.press("u")
    expect(page.locator(f"#sample figure[data-row='{row}']")).to_be_visible()
    assert page.locator("#choices").inner_text() == choices


def test_the_export_has_the_labels_that_the_screen_shows(open_tab, truth):
    page = browse(open_tab(), name := truth[0])
    correct(page, truth, shown(page)[:12])
    with page.expect_download() as download:
        page.get_by_text("CSV").click()
    exported = pd.read_csv(download.value.path())["class"][shown(page)]
    marks = "all => all.map((figure) => figure.querySelector('mark')?.textContent.slice(4))"
    labels = [mark or name for mark in page.locator("#cards figure").evaluate_all(marks)]
    assert list(exported) == labels
    assert (exported != name).sum() > 12
    expect(page.locator("#confirm")).to_contain_text(
        f"these {labels.count(name)} as" if name in labels else "Nothing"
    )


def test_an_audit_asks_again_for_what_was_skipped(open_tab, truth):
    page = open_tab("a")
    skipped = {answer(page, None) for _ in range(6)}
    # One may stay without an answer.
    assert len(skipped - {answer(page, truth[asked(page)]) for _ in range(9)}) == 1
    expect(page.locator("#progress")).to_contain_text("9 at random.")


def test_browsing_shows_every_sample_once_and_from_the_top(open_tab, truth):
    page = browse(open_tab(), truth[0])
    page.set_viewport_size({"width": 1366, "height": 500})
    seen = shown(page)
    correct(page, truth, seen[:3])
    settle(page, 3)
    while page.locator("#next").is_enabled():
        assert page.evaluate("document.querySelector('main').scrollTop = 999") > 0
        turn(page)
        assert page.evaluate("document.querySelector('main').scrollTop") == 0
        seen += shown(page)
    assert len(seen) == len(set(seen))
    assert set(seen) >= {row for row, name in enumerate(truth) if name == truth[1]}


def test_confirming_right_labels_does_not_raise_the_accuracy(open_tab, truth):
    review = zslray.Review("job")
    answers = review.audit(48).set_index("sample")["class"]
    answers.iloc[::4] = answers.iloc[1::4].to_numpy()
    review.answer(answers)
    before, page = review.accuracy.value, open_tab()
    for name in truth[:4]:
        expect(browse(page, name).locator("#confirm")).to_be_enabled()
        page.keyboard.press("c")
        expect(page.locator("#confirm")).to_be_disabled()
    settle(page, answered := len(stored()))
    assert (answered > 110, before < 90) == (True, True)
    assert float(page.locator("#accuracy").inner_text()[:2]) == pytest.approx(before, abs=4)


def test_a_reload_keeps_the_mode_the_screen_and_the_undo(open_tab, truth):
    answer(page := open_tab("a"), truth[0])
    following = asked(page)
    page.reload()
    expect(page.locator("#audit")).to_have_attribute("aria-current", "true")
    assert asked(page) == following
    turn(browse(page, truth[2]))
    rows = shown(page)
    page.reload()
    expect(page.locator("#cards")).to_be_visible()
    assert shown(page) == rows
    page.keyboard.press("u")
    settle(page, 0)


def test_an_old_tab_is_told_of_a_restart_and_rejections_have_no_range(context, truth, workspace):
    write_samples(workspace.runs / "job", Session("job").pool.given, 0.3)
    with context.new_page() as page:
        with serve(Session("job")) as address:
            page.goto(address)
            expect(page.locator("[data-name='(none)'] .spread")).to_have_text("set aside")
            expect(page.locator("#sample figure")).to_be_visible()
        with serve(Session("job"), urlsplit(address).port):
            page.keyboard.press("1")
            expect(page.locator("#message")).to_contain_text("prints a new address")
