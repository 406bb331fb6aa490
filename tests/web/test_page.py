"""The live page in headless Chromium, against the real pipeline."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.events import said
from tests.support.pipeline import run

pytestmark = pytest.mark.tools

OFFICE = Path(__file__).parents[2] / "examples/office.csv"
HOSTILE = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def office(common, tmp_path_factory):
    mapping = tmp_path_factory.mktemp("office") / "office.toml"
    mapping.write_text(run("init", OFFICE).stdout)
    assert common.run("send", OFFICE, "--mapping", mapping, "--wait").returncode == 0
    return common


@pytest.fixture
def page():
    """It fails on a script error, or on a request to anywhere but the service."""
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        assert chromium, "the page's tests need Chromium on PATH"
        page, faults = (
            playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1200, "height": 800}),
            [],
        )
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(request.url),
        )
        expect.set_options(timeout=15_000)
        yield page
        assert not faults


def test_browsing_searching_and_comparing(page, office, serve, tmp_path):
    page.goto(serve(office).url + "/?population=office&by=contested")
    rows = page.locator("#norms > li")
    expect(rows).to_have_count(5)
    expect(rows.first).to_contain_text("contested")
    expect(rows.last).to_contain_text("settled")
    expect(page.locator("#connection")).to_have_text("live")
    office.produce([said(status="allowed", population="office", behavior="whistling")])
    expect(page.locator("#flips")).to_contain_text("now permissible: whistling")
    expect(rows.filter(has_text="whistling")).to_contain_text("unknown")
    page.screenshot(path=tmp_path / "page.png")

    page.get_by_label("Search").fill("DOG")
    expect(rows).to_have_count(1)
    page.get_by_label("Search").fill("")
    page.locator("#view [name=population]").select_option("sales")
    page.get_by_label("Compare with").select_option("engineering")
    expect(rows.first).to_contain_text("They differ by")
    page.screenshot(path=tmp_path / "compare.png")


def test_by_keyboard_on_a_phone(page, office, serve, tmp_path):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(serve(office).url + "/?population=sales")
    expect(page.locator("#norms > li")).to_have_count(5)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.screenshot(path=tmp_path / "phone.png")
    for _ in range(6):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Last flip")
    expect(page.get_by_role("img")).to_be_visible()
    page.set_viewport_size({"width": 1000, "height": 900})
    page.screenshot(path=tmp_path / "details.png")
    page.keyboard.press("Escape")
    expect(page.locator(".name").first).to_be_focused()


def test_the_form_behind_a_token_and_users_text_as_text(page, pipeline, serve):
    page.goto(serve(pipeline, http_token="a token of some length").url)
    page.get_by_label("needs its token").fill("a token of some length")
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_contain_text("No one has testified")
    expect(page.locator("#connection")).to_have_text("live")
    for name in "speaker", "population", "behavior", "context":
        page.locator(f"#testify [name={name}]").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator("output")).to_have_text("Counted. Believed: permissible.")
    expect(page.locator("#flips")).to_contain_text(HOSTILE)
    page.locator(".name").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{HOSTILE} said permissible")
    assert page.locator("img").count() == 0 and page.title() == "normfusion"


def test_the_openapi_page_works_offline(page, office, serve):
    page.goto(serve(office).url + "/docs")
    page.get_by_text("/api/explanation").click()
    expect(page.get_by_text("last_flips").first).to_be_visible()
    assert page.locator(".errors-wrapper").count() == 0
