"""A real `dsh web` for each test, and a real Chromium."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

DSH = Path(sys.executable).with_name("dsh")
PATIENCE = 30_000
# A toast would otherwise leave before a slow machine had looked at it.
LASTING_TOASTS = "{ const set = setTimeout; window.setTimeout = (run, ms) => (ms >= 4000 ? 0 : set(run, ms)); }"

expect.set_options(timeout=PATIENCE)


class Site:
    def __init__(self, browser, folder, home):
        self.browser, self.folder, self.home = browser, folder, home
        self.complaints, self.contexts, self.process = [], [], None
        puppet = {"id": "puppet", "name": str(Path(__file__).with_name("puppet.py"))}
        prices = {"models": {"puppet": {"input": 0.3, "output": 1.2, "cache_read": 0.03}}}
        self.patches = [
            {"insert": [puppet]},
            {"id": "prices", "config": prices},
            {"id": "agent-default-model", "config": {"model": "puppet/large"}},
        ]

    def script(self, replies):
        (self.home / "script.json").write_text(json.dumps(replies))

    def release(self, name):
        """Let a reply go past its `until`."""
        (self.home / name).touch()

    def start(self, *arguments, port=0, browse=False):
        (self.home / "cordis.patch.yml").write_text(json.dumps(self.patches))
        command = [DSH, "web", "--port", str(port), *arguments, *([] if browse else ["--no-open"])]
        with (self.home / "stderr").open("w") as errors:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=errors, text=True)
        self.link = self.process.stdout.readline().strip()
        assert self.link, (self.home / "stderr").read_text()
        self.url, self.token = self.link.split("/?token=")

    def stop(self):
        process, self.process = self.process, None
        if process is not None:
            process.send_signal(signal.SIGINT)
            try:
                process.communicate(timeout=30)
            finally:
                process.kill()
            assert process.returncode == 130, (self.home / "stderr").read_text()

    def open(self, *, signed_in=True, **options):
        """A page in a new browser profile. Its errors, and any request to another origin, fail the test."""
        if self.process is None:
            self.start()
        context = self.browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        self.contexts.append(context)
        context.set_default_timeout(PATIENCE)
        context.add_init_script(LASTING_TOASTS)
        context.on("weberror", lambda error: self.complaints.append(error.error.stack))
        context.on("console", lambda line: "Content Security" in line.text and self.complaints.append(line.text))
        context.on("request", lambda sent: self.url in sent.url or self.complaints.append(sent.url))
        page = context.new_page()
        page.goto(self.link if signed_in else self.url)
        return page

    @staticmethod
    def say(page, text):
        box = page.get_by_role("textbox", name="Message", exact=True)
        box.fill(text)
        expect(page.locator(".composer .primary")).to_be_enabled()
        box.press("Enter")

    def converse(self, page, text, turn=1):
        self.say(page, text)
        expect(page.locator(".end")).to_have_count(turn)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def site(browser, dsh_home, tmp_path):
    site = Site(browser, tmp_path, dsh_home)
    yield site
    try:
        site.stop()  # With its pages still open, as a user would.
    finally:
        for context in site.contexts:
            context.close()
    assert not site.complaints
    assert "Traceback" not in (dsh_home / "stderr").read_text()
