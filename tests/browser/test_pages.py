import re
import subprocess
import sys

import pytest
from dsh_testkit import Response, chat
from playwright.sync_api import expect

LONG_SESSION = """
from dsh_base import SyncHarness
with SyncHarness() as harness:
    agent = harness.agent("echo")
    for number in range(1000):
        agent.run(f"Number {number}")
"""
UNNAMED = """() => [...document.querySelectorAll("button, a, input, select, textarea")]
    .filter((e) => !(e.ariaLabel || e.labels?.length || (e.matches("a, button") && e.textContent.trim())))
    .map((e) => e.outerHTML)"""
OVERFLOW = "[...document.querySelectorAll('body, .scroller, .page, .turns')].some((e) => e.scrollWidth > e.clientWidth)"


def act(page, name):
    page.get_by_role("button", name="Session actions").click()
    page.get_by_role("menuitem", name=name).click()


def test_edit_regenerate_rename_search_export_fork_and_delete(site):
    site.script({"One": ["A kumquat."], "Two": ["B."], "Three": ["C."]})
    page = site.open()
    listed, said = page.locator(".session"), page.locator("article")
    site.converse(page, "One")
    site.converse(page, "Two", turn=2)

    page.get_by_role("button", name="Edit").last.click()
    page.get_by_label("Edit message").fill("Three")
    page.keyboard.press("Enter")
    expect(said).to_have_text(["One", "A kumquat.", "Three", "C."])
    page.get_by_role("link", name="Open the original").click()
    expect(said).to_have_text(["One", "A kumquat.", "Two", "B."])
    page.get_by_role("button", name="Regenerate").first.click()
    expect(said).to_have_text(["One", "A kumquat."])
    expect(page.locator(".end")).to_have_count(1)
    expect(listed).to_have_count(3)

    act(page, "Rename")
    page.get_by_label("Title").fill("Fruit <b>")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Fruit <b>")
    with page.expect_download() as download:
        act(page, "Export as Markdown")
    assert "A kumquat." in download.value.path().read_text()
    act(page, "Fork")
    expect(page.get_by_role("heading", level=1)).to_have_text("↳ Fruit <b>")
    expect(listed).to_have_count(4)
    act(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(listed).to_have_count(3)
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    page.get_by_label("Search sessions").fill("three")
    expect(listed).to_have_count(1)


def test_an_endpoint_is_added_tested_and_used_at_once(site, loopback):
    def listing(request):
        right = request.headers.get("authorization") == "Bearer sk-right"
        return Response.of_json({"data": [{"id": "m1"}]} if right else {}, 200 if right else 401)

    loopback.always("/models", listing)
    loopback.reply(chat.reply("From the lab."), chat.reply("A title"))
    page = site.open()
    page.get_by_role("link", name="Models").click()
    page.get_by_role("button", name="Add an endpoint").click()
    for label, text in (("Name", "lab"), ("Base URL", loopback.url)):
        page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    lab = page.get_by_role("group", name="lab")
    expect(lab).to_contain_text("This server needs a key.")
    for action, key, shown in (("Add a key", "sk-wrong", "refused the key"), ("Change key", "sk-right", "It works")):
        lab.get_by_role("button", name=action).click()
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(lab).to_contain_text(shown)
    lab.get_by_role("button", name="Use lab/m1").click()
    site.converse(page, "Hi")
    expect(page.locator(".prose")).to_have_text("From the lab.")
    expect(page.locator(".session")).to_have_text("A title")


def test_a_session_of_the_terminal_is_followed_and_then_taken_over(site):
    site.script({"Far": [["Away", {"until": "go"}, " now."]], "Near": ["Here."]})
    page = site.open()
    command = [sys.executable, "-m", "dsh_cli", "run", "Far"]
    with subprocess.Popen(command, cwd=site.folder, stdin=subprocess.DEVNULL) as terminal:
        try:
            page.get_by_role("link", name="Far").click()
            expect(page.locator(".prose")).to_have_text("Away")
            expect(page.get_by_text("Another process is running this session")).to_be_visible()
        finally:
            site.release("go")
    assert terminal.returncode == 0
    site.converse(page, "Near", turn=2)
    expect(page.locator(".prose")).to_have_text(["Away now.", "Here."])


def test_a_session_of_2000_messages_opens_at_its_end_and_grows_upwards(site):
    subprocess.run([sys.executable, "-c", LONG_SESSION], check=True)
    page = site.open()
    page.get_by_role("link", name="Number 0").click()
    expect(page.get_by_text("Echo: Number 999")).to_be_in_viewport()
    expect(page.locator("article")).to_have_count(40)
    page.locator(".scroller").evaluate("(scroller) => scroller.scrollTop = 0")
    expect(page.locator(".bubble")).to_have_text([f"Number {number}" for number in range(960, 1000)])
    expect(page.get_by_text("Echo: Number 980")).to_be_in_viewport()


@pytest.mark.parametrize("width", [360, 1280])
def test_every_view_fits_and_names_its_controls(site, width):
    site.script({"Go": [[{"call": "read", "file_path": "a/" * 80}], f"{'x' * 300}\n\n```\n{'y' * 300}\n```"]})
    page = site.open(viewport={"width": width, "height": 700})
    site.converse(page, "Go")
    views = {
        page.url: ".end",
        f"{page.url}/trace": ".span",
        f"{site.url}/#/models": ".chip",
        f"{site.url}/#/plugins": ".node",
    }
    for url, sign in views.items():
        page.goto(url)
        page.wait_for_selector(sign)
        assert page.evaluate(UNNAMED) == []
        assert not page.evaluate(OVERFLOW)
    if width < 800:
        page.get_by_role("button", name="Show sessions").click()
    page.get_by_role("link", name="Go", exact=True).click()
    expect(page.locator(".end")).to_be_in_viewport()
    assert page.locator(".sidebar").is_visible() is (width > 800)


def test_language_and_theme_follow_the_system_until_they_are_chosen(site):
    site.script({"Go": [[{"fail": "SERVER", "message": "Busy."}], "Ok."]})
    page = site.open(locale="zh-CN", color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(23, 24, 28)")
    page.get_by_label("消息").fill("Go")
    page.get_by_role("button", name="发送").click()
    expect(page.locator(".notice")).to_have_text(re.compile(r"提供方的服务发生故障。 [\d.]+ 秒后重试。Busy\."))
    for menu, choice in (("主题", "浅色"), ("语言", "English")):
        page.get_by_role("button", name=menu).click()
        page.get_by_role("menuitem", name=choice).click()
    expect(page.locator(".notice")).to_contain_text("Retrying in")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_errors_are_told_in_chinese_by_their_code_with_the_servers_words(site):
    told = {
        "AUTH": "拒绝了这个密钥",
        "QUOTA": "额度已用完",
        "CONTEXT_WINDOW_EXCEEDED": "上下文长度",
        "ODD": "Because ODD.",
    }
    site.script({code: [[{"fail": code, "message": f"Because {code}."}]] for code in told})
    page = site.open(locale="zh-CN")

    def say(text):
        page.get_by_label("消息").fill(text)
        page.get_by_role("button", name="发送").click()

    for turn, (code, words) in enumerate(told.items(), 1):
        say(code)
        expect(page.locator(".end")).to_have_count(turn)
        expect(page.locator(".notice.error").last).to_contain_text(words)
        expect(page.locator(".notice.error").last).to_contain_text(f"Because {code}.")
    say("/nothing")
    expect(page.locator(".composer .problem")).to_contain_text("没有这个命令。")
    say("/model deepseek")
    expect(page.locator(".printed")).to_be_visible()
    say("Hi")
    expect(page.locator(".notice.error").last).to_contain_text("还没有这个提供方的 API 密钥")


def test_an_image_outlasts_a_command_and_goes_with_a_skill(site):
    (site.folder / ".dsh/skills").mkdir(parents=True)
    (site.folder / ".dsh/skills/look.md").write_text("---\nname: look\ndescription: Looks\n---\nLook.")
    site.script({"Follow the skill look:\n\nLook.": ["Seen."]})
    page = site.open()
    page.get_by_label("Image files").set_input_files(
        {"name": "a.png", "mimeType": "image/png", "buffer": page.screenshot()}
    )
    site.say(page, "/cost ")
    expect(page.locator(".printed")).to_contain_text("0 requests")
    expect(page.locator(".composer img")).to_have_count(1)
    site.converse(page, "/look ")
    expect(page.locator(".prose")).to_have_text("Seen.")
    expect(page.locator("article.user img")).to_have_count(1)
    expect(page.locator(".composer img")).to_have_count(0)
