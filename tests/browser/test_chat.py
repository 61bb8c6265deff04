import base64

from playwright.sync_api import expect

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PASTE = """(box, [bytes, type]) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted", {type}));
    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
}"""
RECORD_POSTS = """() => {
    const [actions, send] = [[], fetch];
    window.fetch = (url, options) => (options.method === "POST" && actions.push(url.split("/")[4]), send(url, options));
    return actions;
}"""
SECOND_CLICK = "(button) => button.dispatchEvent(new MouseEvent('click', {detail: 2, bubbles: true}))"
ENTER_TWICE = "(box) => [1, 2].map(() => box.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'})))"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_markdown_streams_and_survives_a_reload_a_second_tab_and_no_tab(site):
    reply = [{"think": "Hmm."}, "# Plan\n\nUse **this**:\n\n```python\nx = 1\n", {"until": "go"}, "y = 2\n```\n\nDone."]
    site.script({"Go": [reply]})
    page = site.open()
    site.say(page, "Go")
    expect(page.locator(".draft strong")).to_have_text("this")
    expect(page.get_by_text("Hmm.")).to_be_hidden()
    page.locator("textarea").fill("half a thought")
    page.reload()
    expect(page.locator("textarea")).to_have_value("half a thought")
    other = page.context.new_page()
    other.goto(page.url)
    for tab in (page, other):
        expect(tab.locator(".prose")).to_have_text("Plan Use this:\npythonx = 1")
    page.close()

    site.release("go")

    expect(other.locator(".prose")).to_have_text("Plan Use this: pythonx = 1 y = 2 Done.")
    expect(other.locator(".code .tn")).to_have_text(["1", "2"])
    press(other, "Copy code")
    assert other.evaluate("navigator.clipboard.readText()") == "x = 1\ny = 2"
    other.get_by_text("Reasoning", exact=True).click()
    expect(other.get_by_text("Hmm.")).to_be_visible()


def test_a_long_block_of_code_is_copied_whole_while_it_streams(site):
    code = "".join(f"line_{number} = {number}\n" for number in range(400))
    site.script({"Go": [[f"```python\n{code}last = 0", {"until": "never"}]]})
    page = site.open()
    site.say(page, "Go")
    expect(page.locator(".tail")).to_contain_text("last = 0")
    press(page, "Copy code")
    assert page.evaluate("navigator.clipboard.readText()") == f"{code}last = 0"


def test_tools_show_their_commands_diffs_and_output_and_ask_inline(site):
    write = [{"call": "write", "file_path": "a.txt", "content": "new\n"}]
    todos = [{"content": "Write", "status": "completed"}, {"content": "Check", "status": "in_progress"}]
    ask = [{"call": "todo_write", "todos": todos}, {"call": "ask_user", "question": "Which?", "options": ["Red"]}]
    site.script({"Go": [write, write, ask, "Ok."], "Run": [[{"call": "bash", "command": "cat a.txt; exit 3"}], "Ok."]})
    page = site.open()
    page.get_by_label("Sandbox mode").select_option("read-only")
    site.say(page, "Go")

    expect(page.locator(".ask .added")).to_have_text("+new")
    expect(page).to_have_title("● Go · dsh")
    page.get_by_label("Or say what to do instead").fill("Not yet")
    press(page, "Refuse")
    expect(page.locator(".tool.refused")).to_be_visible()
    assert not (site.folder / "a.txt").exists()
    press(page, "Allow once")
    expect(page.locator(".tool .added")).to_have_text("+new")
    expect(page.locator(".todos summary")).to_have_text("Plan 1/2Check")
    press(page, "Red")
    expect(page.locator(".end")).to_be_visible()

    page.get_by_label("Sandbox mode").select_option("danger-full-access")
    site.converse(page, "Run", turn=2)
    expect(page.locator(".tool.failed .command")).to_have_text("cat a.txt; exit 3")
    expect(page.locator(".tool.failed .output")).to_contain_text("new")
    expect(page.locator(".tool.failed .outcome")).to_have_text("Exit code 3")


def test_steer_stop_and_retries_in_words(site):
    failure = [{"fail": "SERVER", "message": "It is overloaded."}]
    site.script({"Go": [failure, ["First.", {"until": "go"}]], "Shorter": [["Second", {"until": "never"}]]})
    page = site.open()
    site.say(page, "Go")
    expect(page.locator(".notice.warning")).to_contain_text("It is overloaded. Retrying in")
    expect(page.locator(".draft .prose")).to_have_text("First.")
    site.say(page, "Shorter")
    expect(page.locator(".queued")).to_contain_text("Shorter")
    site.release("go")
    expect(page.locator(".draft .prose")).to_have_text("Second")
    press(page, "Stop")
    expect(page.locator(".notice.info")).to_have_text("Stopped.")
    expect(page.locator("article")).to_have_text(["Go", "First.", "Shorter", "Second"])


def test_a_pasted_image_and_the_effort_reach_the_model_as_the_trace_shows(site):
    site.script({"Look": ["A dot."]})
    page = site.open()
    page.locator("textarea").evaluate(PASTE, [[1], "application/pdf"])
    expect(page.get_by_role("alert")).to_contain_text("not a PNG")
    page.locator("textarea").evaluate(PASTE, [list(base64.b64decode(PNG)), "image/png"])
    page.get_by_label("Reasoning effort").select_option("high")
    site.converse(page, "Look")
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 1)
    press(page, "Usage")
    expect(page.locator(".figures")).to_contain_text("Cache hits900 (69%)")
    expect(page.locator(".figures")).to_contain_text("Cost$0.0003")
    page.get_by_label("Model", exact=True).select_option("puppet/small")
    expect(page.get_by_label("Reasoning effort")).to_be_hidden()

    page.get_by_role("link", name="Trace").click()
    page.get_by_role("button", name="Step 1").click()
    sent = page.get_by_role("complementary", name="What the model was sent")
    expect(sent).to_contain_text("reasoning_efforthigh")
    expect(sent.locator("img")).to_have_js_property("naturalWidth", 1)


def test_text_from_a_model_or_a_tool_stays_text(site):
    html = "<img src=/static/icon.svg onerror=document.title=1><script>document.title=1</script>"
    site.start()
    links = f"[a](javascript:document.title=1) ![b]({site.url}/static/icon.svg)"
    site.script({html: [[{"think": html}, {"call": "read", "file_path": f"{html}\u202e"}], f"{html}\n\n{links}"]})
    page = site.open()
    site.converse(page, html)
    page.get_by_text("Reasoning", exact=True).click()
    expect(page.locator(".prose")).to_contain_text(html)
    expect(page.locator(".subject")).to_have_text(html + "\\u{202e}")
    expect(page.locator("main :is(img, script, a[href^=javascript])")).to_have_count(0)
    page.get_by_role("link", name="Trace").click()
    page.get_by_role("button", name="Step 2").click()
    expect(page.locator(".request")).to_contain_text(html)
    assert "\u202e" not in page.locator("main").inner_text()


def test_a_second_click_or_enter_does_nothing_more(site):
    site.script({"Go": [[{"call": "ask_user", "question": "Which?", "options": ["Red"]}], "Ok."], "New": ["Yes."]})
    page = site.open()
    site.say(page, "Go")
    expect(page.locator(".ask")).to_be_visible()
    posts = page.evaluate_handle(RECORD_POSTS)
    for name in ("Stop", "Red"):
        page.get_by_role("button", name=name, exact=True).evaluate(SECOND_CLICK)
    assert posts.json_value() == []
    press(page, "Red")
    expect(page.locator(".end")).to_be_visible()
    press(page, "Edit")
    page.get_by_label("Edit message").fill("New")
    page.get_by_label("Edit message").evaluate(ENTER_TWICE)
    expect(page.locator("article")).to_have_text(["New", "Yes."])
    assert posts.json_value() == ["answers", "redo"]


def test_the_keyboard_is_enough_and_an_input_method_keeps_its_enter(site):
    site.script({"你好\nx": ["好。"]})
    page = site.open()
    box = page.get_by_role("textbox", name="Message")
    expect(box).to_be_focused()
    ime = page.context.new_cdp_session(page)
    ime.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    ime.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    ime.send("Input.insertText", {"text": "你好"})
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("x\n")
    expect(page.locator("article")).to_have_text(["你好 x", "好。"])
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()

    page.keyboard.type("/eff")
    expect(page.get_by_role("listbox")).to_contain_text("/effort")
    page.keyboard.press("Tab")
    expect(page.get_by_role("listbox")).to_contain_text("high")
    for key in ("ArrowDown", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".printed")).to_have_text("The effort is now high.")
    expect(page.get_by_label("Reasoning effort")).to_have_value("high")
    page.keyboard.press("Control+k")
    expect(page.get_by_label("Search sessions")).to_be_focused()


def test_a_subagent_shows_its_progress_and_links_to_its_session(site):
    child = [[{"call": "glob", "pattern": "*.md"}], ["Nothing", {"until": "go"}]]
    site.script({"Go": [[{"call": "subagent", "task": "Look"}], "Ok."], "Look": child})
    page = site.open()
    site.say(page, "Go")
    expect(page.locator(".subagent")).to_contain_text("glob *.md")
    page.get_by_role("link", name="Open its session").click()
    expect(page.locator(".draft .prose")).to_have_text("Nothing")
    expect(page.locator("textarea")).to_be_hidden()
    site.release("go")
    page.get_by_role("link", name="Back to its parent").click()
    expect(page.locator(".subagent")).to_contain_text("finished in 2 steps")
