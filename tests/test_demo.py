"""The demo, pushed as a Space and driven in headless Chromium. `SCREENSHOTS=folder` keeps a picture of each tab."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from nextturn_command import main

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="needs `chromium` on the PATH")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SHOP = "Søren Kvist opened a shop in Málaga in 1998. He sells <b>mugs</b> to tourists. His dog is called Biscuit."
expect.set_options(timeout=30_000)


def serve(words, folder):
    """Yield the address that a server prints, and stop it afterwards."""
    with subprocess.Popen([sys.executable, "-u", *words], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    yield from serve(["-m", "nextturn_command", "demo"], tmp_path_factory.mktemp("demo"))


@pytest.fixture
def space(hub, tmp_path):
    main(["push", "demo", "me/demo"])
    for name, data in hub.repos.pop(("space", "me/demo")).files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    # An editable install would supply any module that the Space lacks.
    code = "import sys; sys.meta_path[:] = [each for each in sys.meta_path if 'editable' not in repr(each)]; import app"
    yield from serve(["-c", code], tmp_path)


@pytest.fixture(scope="module")
def visit():
    def visit(address, tab="Ask"):
        page = browser.new_context(viewport={"width": 1100, "height": 760}).new_page()
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(address)
        page.get_by_role("tab", name=tab).click()
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield visit


def keep(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(700)
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def write_questions(page, text=None):
    if text is not None:
        page.get_by_label("Your document").fill(text)
    page.get_by_role("button", name="Write questions").click()


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=f"Download: {label}").click()
    return Path(started.value.path()).read_text(encoding="utf-8-sig")


def say(page, message):
    replies = page.get_by_test_id("bot")
    count = replies.count()
    page.get_by_label("Your message").fill(message)
    page.get_by_label("Your message").press("Enter")
    expect(replies).to_have_count(count + 1)
    return replies.last.inner_text()


def test_the_sample_gives_marked_answers_and_the_same_as_a_download(visit, address):
    assert address.startswith("http://127.0.0.1:")
    write_questions(page := visit(address))
    expect(page.locator("mark").first).to_be_visible()
    keep(page, "ask")
    turns = csv.DictReader(download(page, "Spreadsheet").splitlines())
    assert [turn["answer"] for turn in turns] == page.locator("mark").all_inner_texts()
    assert "Answer key" in download(page, "Worksheet")


def test_an_upload_is_read_and_a_bad_one_is_explained(visit, address, tmp_path):
    for name, expected in [("shop.md", "The shop"), ("shop.pdf", "shop.pdf: ")]:
        (tmp_path / name).write_text(f"# The shop\n\n{SHOP}", encoding="utf-8")
        page = visit(address)
        page.locator("input[type=file]").first.set_input_files(tmp_path / name)
        expect(page.locator(".file-preview")).to_be_visible()
        write_questions(page)
        expect(page.locator("article h2, .toast-body")).to_contain_text(expected)
    keep(page, "error")


def test_two_visitors_see_only_their_own_text_and_as_text(visit, address):
    ann, bob = visit(address), visit(address)
    write_questions(ann, SHOP)
    write_questions(bob)
    expect(ann.locator("article")).to_contain_text("<b>mugs")
    expect(bob.locator("article")).to_contain_text("Brandvold")
    assert "Kvist" in download(ann, "JSON Lines") and "Kvist" not in download(bob, "JSON Lines")

    for page in (ann, bob):
        page.get_by_role("tab", name="Chat").click()
    ann.get_by_label("Document to chat about").fill(SHOP)
    assert "Biscuit" in say(ann, "What is the dog called?")
    assert say(bob, "What is the dog called? <i>Guess</i>")
    assert "1998" in say(ann, "When did he open the shop?")
    keep(ann, "chat")
    assert "Biscuit" not in bob.content() and "Kvist" not in bob.content() and "Guess" not in ann.content()
    expect(bob.get_by_test_id("user")).to_contain_text("<i>Guess</i>")


def test_attention_is_drawn(visit, address):
    page = visit(address, "Attention")
    page.get_by_role("button", name="Draw").click()
    for name in ("Where each word came from", "Attention over the history"):
        assert page.get_by_alt_text(name).evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    keep(page, "attention")


def test_the_pushed_space_runs(visit, space, tmp_path):
    assert "sdk: gradio" in (tmp_path / "README.md").read_text()
    assert "torch" in (tmp_path / "requirements.txt").read_text()
    write_questions(page := visit(space))
    expect(page.locator("mark").first).to_be_visible()
