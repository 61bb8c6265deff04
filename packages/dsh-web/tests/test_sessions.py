import base64
import json

import anyio
import pytest
from dsh_agent import WORKSPACE, Command, Outcome, ToolCall, ask_user, from_jsonl
from dsh_base import NEW_SESSION, Harness
from dsh_llm import Finish, LlmError, ReasoningDelta, TextDelta, Usage
from dsh_testkit import ScriptedAdapter, call

pytestmark = pytest.mark.anyio

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def held(before, gate, after=""):
    async def reply(options):
        yield TextDelta(0, before)
        await gate.wait()
        yield TextDelta(0, after)
        yield Finish()

    return reply


def has_draft(frame):
    return bool(frame.get("draft") and frame["draft"]["tail"])


def ended(frame):
    return any(item["kind"] == "end" for item in frame.get("items", ()))


def texts(request):
    return [message.text for message in request.messages]


async def test_a_script_gets_the_answer_and_what_it_cost(serve):
    async with serve({"id": "prices", "config": {"models": {"test": {"input": 1, "output": 2}}}}) as server:
        session = await server.session(["Five.", Usage(1000, 500, cache_read_tokens=3000)])
        result = await server.say(session, "2 + 3?")
        spending = (await server("GET", session))["spending"]
    assert (result["reason"], result["text"]) == ("completed", "Five.")
    assert (spending["cost"], spending["context"], spending["usage"]["cache_read_tokens"]) == (0.005, 4500, 3000)


async def test_mistakes_have_codes(server):
    session = await server.session(LlmError("No.", "AUTH"))
    assert await server.refusal("POST", "/sessions") == (400, "NO_MODEL")
    assert await server.refusal("POST", "/sessions", model="nobody/x") == (400, "NO_ADAPTER")
    assert await server.refusal("GET", "/sessions/nothing") == (404, "SESSION_NOT_FOUND")
    assert await server.refusal("GET", "/sessions?limit=-1") == (400, "INVALID_REQUEST")
    assert await server.refusal("POST", f"{session}/messages", text=" ") == (400, "EMPTY_PROMPT")
    assert await server.refusal("PATCH", session, effort="most") == (400, "INVALID_COMMAND")
    assert await server.refusal("PATCH", session, sandbox="none") == (400, "INVALID_MODE")
    assert await server.refusal("POST", f"{session}/redo", seq=0) == (400, "INVALID_REQUEST")
    assert (await server.say(session, "Hi"))["error"]["code"] == "AUTH"


async def test_a_reader_that_joins_or_leaves_in_mid_stream_changes_nothing(server):
    gate = anyio.Event()
    session = await server.session(held("One, ", gate, "two."))
    async with server.view(session) as until:
        await server("POST", f"{session}/messages", text="Count")
        await until(has_draft)
    async with server.view(session) as until:
        (first,) = await until(has_draft)
        gate.set()
        frames = await until(ended)
    assert first["draft"]["tail"] == "<p>One,</p>\n"
    items = [item for frame in (first, *frames) for item in frame.get("items", ()) if item["kind"] != "context"]
    assert [item.get("text") for item in items] == ["Count", "One, two.", None]


async def test_a_long_backlog_is_drawn_in_steps_with_no_further_delta(server):
    session = await server.session(held("word\n\n" * 8000 + "Last", anyio.Event()))
    async with server.view(session) as until:
        await server("POST", f"{session}/messages", text="Go")
        frames = await until(lambda frame: has_draft(frame) and "Last" in frame["draft"]["tail"])
    drafts = [frame["draft"] for frame in frames if frame.get("draft")]
    assert len(drafts) > 1
    assert (
        "".join([*(block for draft in drafts for block in draft["blocks"]), drafts[-1]["tail"]]).count("word") == 8000
    )


async def test_the_log_can_be_followed_and_resumed(server):
    session = await server.session("A.", "B.")
    await server.say(session, "a")
    log = await server("GET", f"{session}/events")
    async with server.stream(f"{session}/events", **{"last-event-id": str(log[-1]["seq"])}) as until:
        await server.say(session, "b")
        log += await until(lambda event: event["type"] == "turn/end")
    assert log == await server("GET", f"{session}/events")


async def test_a_client_that_never_reads_stalls_nobody(server):
    async def flood(options):
        for _ in range(40):
            yield ReasoningDelta(0, "x" * 500_000)
            await anyio.sleep(0.005)
        yield TextDelta(1, "Done.")
        yield Finish()

    session, url = await server.session(flood), server.http.base_url
    async with await anyio.connect_tcp(url.host, url.port) as deaf:
        headers = f"Host: localhost\r\nAuthorization: {server.http.headers['authorization']}"
        await deaf.send(f"GET /api/view?session={session[10:]} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert (await deaf.receive(12)) == b"HTTP/1.1 200"
        assert (await server.say(session, "Go"))["text"] == "Done."


async def test_steering_reaches_the_next_step_and_stop_returns_what_was_queued(server):
    first, never = anyio.Event(), anyio.Event()
    session = await server.session(held("A", first), held("B", never))
    async with server.view(session) as until:
        await server("POST", f"{session}/messages", text="Start")
        await until(has_draft)
        await server("POST", f"{session}/messages", text="Faster")
        await server("POST", f"{session}/messages", text="Then this", queue=True)
        assert (await server("GET", session))["queued"] == ["Faster", "Then this"]
        first.set()
        await until(lambda frame: has_draft(frame) and "B" in frame["draft"]["tail"])
    assert not (await server("POST", f"{session}/stop"))["busy"]
    items = await server("GET", f"{session}/items")
    assert texts(server.model.requests[1])[-3:] == ["Start", "A", "Faster"]
    assert [item["unsent"] for item in items if item.get("unsent")] == ["Then this"]
    assert items[-1]["reason"] == "aborted"


@pytest.mark.parametrize(("outcome", "written"), [("once", True), ("refused", False)])
async def test_an_approval_waits_for_one_answer(server, tmp_path, outcome, written):
    session = await server.session(call("write", file_path="a.txt", content="new\n"), "Ok.", sandbox="read-only")
    await server("POST", f"{session}/messages", text="Write")
    ask = (await server.until(session, lambda state: state["ask"]))["ask"]
    assert "+new" in ask["subject"]
    assert (await server("GET", "/sessions"))[0]["asking"]
    assert await server.refusal("POST", f"{session}/answers/other", outcome="once") == (409, "NOT_ASKED")
    assert await server.refusal("POST", f"{session}/answers/{ask['id']}", text="yes") == (400, "INVALID_REQUEST")

    await server("POST", f"{session}/answers/{ask['id']}", outcome=outcome)

    assert await server.refusal("POST", f"{session}/answers/{ask['id']}", outcome="once") == (409, "NOT_ASKED")
    await server.until(session, lambda state: not state["busy"])
    assert (tmp_path / "a.txt").exists() is written


async def test_a_subagent_asks_through_its_parent_and_can_be_watched(server):
    async def which(call: ToolCall) -> str:
        """Ask."""
        return await ask_user(call, "Which?", ["a", "b"])

    server.harness.ctx["tools"].register(which)
    gate = anyio.Event()
    session = await server.session(call("subagent", task="Pick"), call("which"), held("It is ", gate, "b."), "b")
    await server("POST", f"{session}/messages", text="Delegate")
    ask = (await server.until(session, lambda state: state["ask"]))["ask"]
    await server("POST", f"{session}/answers/{ask['id']}", text="b")
    await server.until(session, lambda _: len(server.model.requests) == 3)
    child = f"/sessions/{ask['session']}"
    async with server.view(child) as until:
        assert (await until(has_draft))[-1]["draft"]["tail"] == "<p>It is</p>\n"
        gate.set()
        await until(ended)
    await server.until(session, lambda state: not state["busy"])

    assert await server.refusal("POST", f"{child}/messages", text="Hi") == (409, "READ_ONLY")
    (tool,) = [item for item in await server("GET", f"{session}/items") if item["kind"] == "tool"]
    assert (tool["subagent"]["facts"]["session"], tool["result"]["output"]) == (ask["session"], "It is b.")


async def test_editing_forks_with_the_images_and_the_choices(server):
    session = await server.session("1", "2", "3", effort="high", sandbox="read-only")
    await server.say(session, "First")
    await server.say(session, "Second", images=[base64.b64encode(PNG).decode()])
    before = await server("GET", f"{session}/events")
    second = [item for item in await server("GET", f"{session}/items") if item["kind"] == "user"][1]

    fork = await server("POST", f"{session}/redo", seq=second["seq"], text="Changed")
    await server.until(f"/sessions/{fork['id']}", lambda state: not state["busy"])

    sent = server.model.requests[-1]
    assert (texts(sent)[-3:], sent.messages[-1].content[1].data) == (["First", "1", "Changed"], PNG)
    assert (sent.reasoning_effort, fork["sandbox"]) == ("high", "read-only")
    assert await server("GET", f"{session}/events") == before
    image = await server.http.get(f"/api{session}/images/{second['images'][0]}")
    assert (image.content, image.headers["content-type"]) == (PNG, "image/png")


async def test_a_running_session_forks_at_its_last_ended_turn_and_is_not_deleted(server):
    gate = anyio.Event()
    session = await server.session(held("A", gate), held("B", anyio.Event()))
    await server("POST", f"{session}/messages", text="One")
    await server.until(session, lambda _: len(server.model.requests) == 1)
    assert await server.refusal("POST", f"{session}/fork") == (400, "INVALID_TURN")
    await server("POST", f"{session}/messages", text="Two", queue=True)
    gate.set()
    await server.until(session, lambda _: len(server.model.requests) == 2)

    fork = await server("POST", f"{session}/fork")

    assert (fork["turns"], fork["busy"], fork["queued"]) == (1, False, [])
    assert await server.refusal("DELETE", session) == (409, "SESSION_BUSY")
    assert len(await server("GET", "/sessions")) == 2


async def test_an_image_that_cannot_be_used_is_refused_before_it_is_logged(server):
    svg, png = (base64.b64encode(data).decode() for data in (b"<svg/>", PNG))
    assert await server.refusal("POST", f"{await server.session()}/messages", images=[svg]) == (400, "INVALID_REQUEST")
    blind = await server.session(model="echo")
    assert await server.refusal("POST", f"{blind}/messages", images=[png]) == (400, "UNSUPPORTED")
    assert await server("GET", "/sessions") == []


async def test_sessions_are_renamed_found_exported_and_deleted(server):
    session = await server.session("A kumquat.", "More.")
    await server.say(session, "Name a fruit")
    assert (await server("PATCH", session, title="Fruit"))["title"] == "Fruit"
    await server.say(session, "Again")
    (hit,) = await server("GET", "/sessions?q=kumq")
    assert (hit["title"], hit["snippet"]) == ("Fruit", "A kumquat.")
    assert "A kumquat." in (await server.http.get(f"/api{session}/export")).text
    assert from_jsonl((await server.http.get(f"/api{session}/export?format=jsonl")).text.splitlines()).info.turns == 2
    async with server.view(session) as until:
        await server("DELETE", session)
        await until(lambda frame: frame.get("state", {}).get("deleted"))
    assert await server.refusal("GET", session) == (404, "SESSION_NOT_FOUND")


async def test_slash_commands_are_the_shared_ones(server):
    session = await server.session()
    assert "compact" in [command["name"] for command in await server("GET", f"{session}/commands")]
    await server("POST", f"{session}/commands", line="/effort low")
    fresh = (await server("POST", f"{session}/commands", line="/new"))["session"]
    assert fresh not in session
    assert (await server("GET", f"/sessions/{fresh}"))["effort"] == "low"


async def test_a_commands_prompt_goes_with_its_images_to_the_session_that_it_names(server):
    async def aside(agent, words):
        return Outcome(prompt=words, session=NEW_SESSION)

    server.harness.ctx.commands.register(Command("aside", "Ask in a new session", aside))
    session, images = await server.session("A cat."), [base64.b64encode(PNG).decode()]
    assert not (await server("POST", f"{session}/commands", line="/cost", images=images))["sent"]
    done = await server("POST", f"{session}/commands", line="/aside What is it?", images=images)
    await server.until(f"/sessions/{done['session']}", lambda state: state["turns"] and not state["busy"])
    asked = server.model.requests[-1].messages[-1]
    assert (done["sent"], asked.text, asked.content[-1].data) == (True, "What is it?", PNG)
    assert (await server("GET", session))["turns"] == 0


async def test_the_sandbox_option_holds_for_new_and_stored_sessions(serve):
    async with serve() as server:
        await server.say(stored := await server.session(model="echo"), "Hi")
    async with serve(sandbox="read-only") as server:
        for path in ("/defaults", stored, await server.session()):
            assert (await server("GET", path))["sandbox"] == "read-only"


async def test_the_sandbox_option_does_not_widen_a_session_that_was_narrowed(serve):
    async with serve() as server:
        await server.say(stored := await server.session(model="echo", sandbox="read-only"), "Hi")
    async with serve(sandbox="danger-full-access") as server:
        assert (await server("GET", stored))["sandbox"] == "read-only"
        assert (await server("PATCH", stored, sandbox="workspace-write"))["sandbox"] == "workspace-write"


async def test_a_call_reads_from_the_store_only_what_is_new(server, monkeypatch):
    await server.say(session := await server.session(model="echo"), "One")
    store, fetched = server.harness.ctx["session_store"], []
    read = type(store).read

    async def counted(*arguments):
        fetched.extend((stored := await read(*arguments)).records)
        return stored

    async with Harness() as other:
        await other.ctx.sessions.rename(session.rpartition("/")[2], "From elsewhere")
    monkeypatch.setattr(type(store), "read", counted)
    assert [(await server("GET", session))["title"] for _ in range(3)] == ["From elsewhere"] * 3
    assert [record.type for record in fetched] == ["session/title"]


async def test_the_workspace_is_resolved_where_the_tools_work(server):
    async def remote(folder, next):
        return f"/remote/{folder}"

    server.harness.ctx.on(WORKSPACE, remote, prepend=True)
    for path in ("/defaults", await server.session()):
        assert (await server("GET", path))["workspace"] == "/remote/."


async def test_the_trace_has_each_attempt_and_exactly_what_it_was_sent(serve):
    async with serve({"id": "llm", "config": {"retry": {"initial_delay": 0.001}}}) as server:
        session = await server.session(LlmError("Busy.", "SERVER"), call("glob", pattern="*"), "None.")
        await server.say(session, "List")
        (turn,) = await server("GET", f"{session}/trace")
        shown = [await server("GET", f"{session}/requests/{span['seq']}") for span in turn["spans"] if "seq" in span]
    statuses = [("request", "failed"), ("request", "done"), ("tool", "done"), ("request", "done")]
    assert [(span["kind"], span["status"]) for span in turn["spans"]] == statuses
    for request, sent in zip(shown, server.model.requests, strict=True):
        assert (request["system"], len(request["messages"])) == (sent.system, len(sent.messages))
        assert json.dumps([tool["parameters"] for tool in request["tools"]]) == json.dumps(
            [t.parameters for t in sent.tools]
        )


async def test_a_session_that_runs_elsewhere_is_read_only_and_keeps_up(server):
    gate = anyio.Event()
    async with Harness() as other:
        other.llm.register_adapter(["test"], ScriptedAdapter(held("Far ", gate, "away.")))
        agent = await other.agent("test")
        agent.followup("Where?")
        await server.until("/sessions", lambda listed: listed and listed[0]["turns"])
        session = f"/sessions/{agent.session.id}"
        async with server.view(session) as until:
            assert (await until(has_draft))[0]["state"]["elsewhere"]
            assert await server.refusal("POST", f"{session}/messages", text="Hi") == (409, "SESSION_BUSY")
            gate.set()
            await until(lambda frame: frame.get("state", {}).get("elsewhere") is False)
    server.model.add("Here.")
    await server.say(session, "And now?")
    assert texts(server.model.requests[0]) == ["Where?", "Far away.", "And now?"]


async def test_a_turn_that_was_cut_off_is_not_taken_for_one_that_runs(server):
    log = server.harness.ctx["sessions"].create()
    async with log.writing():
        log.append("turn/start", turn=1, model="echo/echo-default")
    assert not (await server("GET", f"/sessions/{log.id}"))["elsewhere"]
    assert (await server.say(f"/sessions/{log.id}", "Hi"))["text"] == "Echo: Hi"


async def test_a_turn_that_cannot_start_says_so_and_keeps_the_message(server):
    await server.say(session := await server.session("Hi."), "Hi")
    async with Harness() as other, (await other.ctx["sessions"].open(session[10:])).writing():
        assert (await server.say(session, "Precious"))["error"]["code"] == "SESSION_BUSY"
    assert (await server("GET", f"{session}/items"))[-1]["unsent"] == "Precious"


async def test_a_hundred_sessions_stream_at_once(server):
    gate, drafts, answers = anyio.Event(), [], {}

    async def reply(options):
        async for chunk in held(options.messages[-1].text, gate, "!")(options):
            yield chunk

    async def watch(name):
        session = await server.session(reply)
        async with server.view(session) as until:
            await server("POST", f"{session}/messages", text=name)
            drafts.append(await until(has_draft))
            if len(drafts) == 100:
                gate.set()
            items = [item for frame in await until(ended) for item in frame.get("items", ())]
            answers[name] = next(item["text"] for item in items if item["kind"] == "assistant")

    async with anyio.create_task_group() as tasks:
        for number in range(100):
            tasks.start_soon(watch, f"n{number}")
    assert answers == {f"n{number}": f"n{number}!" for number in range(100)}
