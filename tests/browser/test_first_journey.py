import re
import time
from pathlib import Path

from dsh_testkit import Response
from playwright.sync_api import expect

MANUAL = Path(__file__).parents[2] / "docs" / "web.md"


def save(path, text):
    """At once, so that the watcher never reads half of it."""
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)


def test_a_local_adapter_answers_and_an_edit_needs_no_restart(site):
    for block, name in re.findall(r"^```\w+\n(# (\S+)\n.*?)^```", MANUAL.read_text(), re.MULTILINE | re.DOTALL):
        (site.folder / name).write_text(block)
    site.patches = []
    site.start("--patch", "cordis.yml")
    page, adapter = site.open(), site.folder / "echo.py"
    model, answers = page.get_by_label("Model", exact=True), page.get_by_role("article", name="Assistant")

    site.say(page, "Hello, Harness!")
    expect(page.get_by_role("alert")).to_have_text("Choose a model first.")
    model.select_option(label="my-echo")
    assert [group.get_attribute("label") for group in model.locator("optgroup").all()] == ["echo"]
    page.get_by_role("button", name="Send").click()
    expect(answers).to_have_text(["You said: Hello, Harness!"])
    expect(page.locator(".end")).to_be_visible()

    source = adapter.read_text()
    save(adapter, source.replace("[-1].text", "[-1].text.upper()"))
    expect(page.get_by_text("Reloaded: llm-echo")).to_be_visible()
    site.converse(page, "again", turn=2)
    expect(answers.last).to_have_text("You said: AGAIN")

    save(adapter, source + "\ndef broken(:\n")
    expect(page.locator(".toast.error")).to_contain_text("echo.py")
    site.converse(page, "still", turn=3)
    expect(answers.last).to_have_text("You said: STILL")
    page.get_by_role("link", name="Plugins").click()
    expect(page.locator(".page .notice")).to_contain_text("The edit was not applied")
    page.get_by_role("img", name="llm-echo: Active").hover()
    expect(page.locator("figcaption")).to_have_text("llm-echoInjects: llm")


def test_with_no_key_echo_is_one_click_away_and_gives_way_to_the_first_key(site, loopback, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", loopback.url)
    loopback.always("/models", Response.of_json({"data": []}))
    site.patches = []
    page = site.open()
    page.get_by_role("button", name="Try Echo").click()
    expect(page.get_by_label("Model", exact=True)).to_have_value("echo/echo-default")
    site.converse(page, "Hi")
    expect(page.locator(".prose")).to_have_text("Echo: Hi")

    page.get_by_role("link", name="Models").click()
    deepseek = page.get_by_role("group", name="deepseek", exact=True)
    deepseek.get_by_role("button", name="Add a key").click()
    page.get_by_label("API key").fill("sk-first")
    page.keyboard.press("Enter")
    expect(deepseek).to_contain_text("It works")
    page.get_by_role("link", name="New session").click()
    expect(page.get_by_label("Model", exact=True)).to_have_value(re.compile("^deepseek/"))


def test_the_page_asks_for_the_token_and_then_hides_it(site):
    page = site.open(signed_in=False)
    for token, shown in (("wrong", "That is not this server's token."), (site.link, "What shall we work on?")):
        page.get_by_label("Token or address").fill(token)
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text(shown)).to_be_visible()
    assert page.url == f"{site.url}/#/"
    assert site.token not in page.evaluate("document.cookie + JSON.stringify(localStorage)")


def test_the_browser_is_opened_with_an_address_that_signs_in_every_tab(site, monkeypatch):
    opener, opened = site.folder / "browser", site.folder / "opened"
    opener.write_text('#!/bin/sh\necho "$1" > draft && mv draft opened\n')
    opener.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(opener))
    site.start(browse=True)
    locked = site.open(signed_in=False)
    expect(locked.get_by_label("Token or address")).to_be_visible()
    deadline = time.monotonic() + 30
    while not opened.exists() and time.monotonic() < deadline:
        locked.wait_for_timeout(20)
    assert site.token not in opened.read_text()
    locked.context.new_page().goto(opened.read_text().strip())
    expect(locked.get_by_text("What shall we work on?")).to_be_visible()


def test_the_page_outlives_a_restart_of_the_server(site, monkeypatch):
    monkeypatch.setenv("DSH_WEB_TOKEN", "a-token-that-is-long-enough")
    site.script({"One": ["Un."], "Two": ["Deux."]})
    page = site.open()
    site.converse(page, "One")
    site.stop()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    site.say(page, "Two")
    expect(page.locator(".composer .problem")).to_contain_text("does not answer")
    site.start(port=site.url.rpartition(":")[2])
    expect(page.get_by_text("The connection is lost")).to_be_hidden()
    page.get_by_role("button", name="Send").click()
    expect(page.locator("article")).to_have_text(["One", "Un.", "Two", "Deux."])


def test_a_restart_with_a_new_token_keeps_the_place_the_draft_and_half_an_answer(site):
    site.script({"Go": [["Half", {"until": "never"}]]})
    page = site.open()
    site.say(page, "Go")
    expect(page.locator(".draft .prose")).to_have_text("Half")
    page.locator("textarea").fill("a thought")
    site.stop()
    site.start(port=site.url.rpartition(":")[2])
    page.get_by_label("Token or address").fill(site.link)
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("article")).to_have_text(["Go", "Half"])
    expect(page.locator("textarea")).to_have_value("a thought")
