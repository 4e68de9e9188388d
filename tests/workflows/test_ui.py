import re
import socket

import pytest

from tests.browser import browser
from tests.processes import alive, command, free_ports, wait_for


def test_a_busy_port_is_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        printed = cli("ui", "--port", taken.getsockname()[1])
    assert (printed.status, "--port" in printed.err) == (2, True)


@pytest.mark.slow
def test_a_searchs_link_still_shows_what_it_found_after_a_reload(private_ray, mlflow_db, cli):
    expect, (port,) = pytest.importorskip("playwright.sync_api").expect, free_ports(1)
    with command("ui", "--port", port) as server, browser() as context:
        server.until(lambda: "http://" in server.out)
        printed = cli("tune", "eszsl", "--data", "digit-sets", "--trials", 4, "--json")
        search, (link,) = printed.json, re.findall(r"http://\S+", printed.err)
        best = max(search["trials"], key=lambda trial: trial["metrics"]["val/zsl"])
        caption = f"#{best['number']}: {best['metrics']['val/zsl']:.1f} val zsl"
        page = context.new_page()
        page.goto(link)
        page.get_by_role("button", name="Close", exact=True).last.click()  # MLflow's assistant.
        page.reload()
        expect(page.get_by_text(search["verdict"])).to_be_visible()
        # What is folded away counts as visible, but is not in the viewport.
        tested = page.get_by_text(f"{search['metrics']['test/zsl']:.1f}", exact=True)
        for shown in (tested, page.get_by_text("feature_ridge=")):
            expect(shown.first).to_be_in_viewport(ratio=1)
        page.goto(
            link.partition("#")[0] + page.get_by_text("table of trials").get_attribute("href")
        )
        first = page.locator('[row-index="0"]').get_by_text(caption)
        column = page.get_by_role("columnheader", name="feature_ridge").first
        expect(first).to_be_visible()
        expect(column).to_be_in_viewport()
        page.reload()
        expect(first).to_be_visible()
        page.get_by_role("link", name=f"{search['name']}-trial{best['number']:03}").click()
        page.go_back()
        expect(first).to_be_visible()
        page.get_by_role("button", name=search["name"]).click()
        page.get_by_role("menu").get_by_text(search["name"]).click()
        expect(column).to_be_in_viewport()

        page.goto(re.findall(r"http://\S+", server.out)[0])
        expect(page.get_by_role("link", name=search["final"]["name"])).to_be_visible()
        offspring = server.offspring()
        page.close()
        server.popen.terminate()
        wait_for(lambda: not alive(offspring), 30)
