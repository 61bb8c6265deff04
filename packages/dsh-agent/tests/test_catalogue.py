import tracemalloc
from unicodedata import normalize

import pytest
from dsh_agent import AgentError, Event, Transcript, from_jsonl, function_tool, to_jsonl, to_markdown
from dsh_llm import Finish, ImageBlock, Message, ReasoningBlock, TextDelta, Usage
from dsh_testkit import call

IMAGE = ImageBlock(b"\x89PNG-secretpixels" * 50, "image/png")


def texts(request):
    return [message.text for message in request.messages]


async def test_a_fork_copies_whole_turns_and_goes_its_own_way(ctx, make, model):
    model.add(["a", Usage(5)], "b", "x", "y", "z")
    agent = await make()
    await agent.run("1"), await agent.run("2")
    for turns, before in [(0, []), (1, ["1", "a"]), (None, ["1", "a", "2", "b"])]:
        fork = await make(session=(await ctx.sessions.fork(agent.session.id, turns)).id)
        await fork.run("other")
        assert (texts(model.requests[-1]), fork.session.transcript.usage) == ([*before, "other"], Usage())
    assert len((await ctx.sessions.open(agent.session.id)).derive_messages()) == 4
    with pytest.raises(AgentError, match="has 2 finished turns"):
        await ctx.sessions.fork(agent.session.id, 3)


async def test_a_running_session_can_be_forked_and_renamed(ctx, make, model):
    async def meddle() -> str:
        await ctx.sessions.rename(agent.session.id, " New\ntitle ")
        return (await ctx.sessions.fork(agent.session.id)).id

    model.add("a", call("meddle"), "b")
    agent = await make(tools=[meddle])
    await agent.run("1"), await agent.run("2")
    fork = await ctx.sessions.open(model.requests[-1].messages[-1].content[0].text)
    assert [message.text for message in fork.derive_messages()] == ["1", "a"]
    assert [info.title for info in await ctx.sessions.list()] == ["New title", "1"]


async def test_a_resumed_session_keeps_its_system_prompt_and_its_models_settings(make, ctx, model):
    model.add(*"abc")
    first = await make(system="Be brief.", temperature=0.5, reasoning_effort="low", stop=["END"])
    await first.run("1")
    await (await ctx.agents.create(session=first.session.id, temperature=0, reasoning_effort=None)).run("2")
    await (await ctx.agents.create("test/other", session=first.session.id)).run("3")
    assert [(r.system, r.temperature, r.reasoning_effort, r.stop) for r in model.requests[1:]] == [
        ("Be brief.", 0, "low", ("END",)),
        ("Be brief.", None, None, ()),
    ]


@pytest.mark.parametrize(
    ("prompt", "title"),
    [("\n  Fix\tthe  bug ", "Fix the bug"), ("word " * 40, "word " * 11 + "word…"), ("字" * 99, "字" * 59 + "…")],
)
async def test_the_title_is_the_first_words(ctx, make, model, prompt, title):
    model.add("a", "b")
    agent = await make()
    await agent.run(prompt), await agent.run("Later")
    assert [(info.title, info.model, info.turns) for info in await ctx.sessions.list()] == [(title, "test/m", 2)]


async def test_search_covers_answers_calls_and_results_and_shows_where(ctx, make, model):
    model.add(call("echo", text="first\nneedle"), "filler " * 50 + "The Haystack burns. " + "filler " * 50)
    await (await make(tools=[function_tool(lambda text: "résultat", name="echo")])).run("Hi")
    assert [len(await ctx.sessions.search(word)) for word in ("needle", "resultat", "absent")] == [1, 1, 0]
    (hit,) = await ctx.sessions.search("haystack")
    assert (hit.snippet[0], "The Haystack burns." in hit.snippet, len(hit.snippet) < 200) == ("…", True, True)


async def say(ctx, text):
    session = ctx.sessions.create()
    async with session.writing():
        session.append_message("user/message", Message.user(text))


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("Straße", "STRASSE"),
        ("ﬁle", "file"),
        ("ﾃﾞｰﾀ", "データ"),
        (normalize("NFD", "한국어 café"), "국어 cafe"),
        ("Łódź, Tromsø, Đà Nẵng", "lodz tromso da nang"),
        ("ΟΔΌΣ", "οδος"),
        ("مَرْحَبًا", "مرحبا"),
        ("שָׁלוֹם", "שלום"),
        ("किताबें", "किताब"),
        ("ab" * 100, "ab" * 70),
    ],
)
async def test_search_finds_and_shows_text_however_it_is_written(ctx, said, query):
    await say(ctx, f"{'Well… 数据 ' * 500}{said}{' and so on' * 500}")
    (hit,) = await ctx.sessions.search(query)
    assert said[:100] in hit.snippet


async def test_search_tells_indic_words_apart_by_their_vowels(ctx):
    await say(ctx, "कीमत")
    assert [len(await ctx.sessions.search(word)) for word in ("कीमत", "काम", "मत")] == [1, 0, 0]


@pytest.mark.parametrize("unit", ["数据库", "ab ", "é"])
async def test_search_needs_memory_in_proportion_to_a_message(ctx, unit):
    text = unit * 300_000 + " needle"
    await say(ctx, text)
    tracemalloc.start()
    try:
        (hit,) = await ctx.sessions.search("needle")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert hit.snippet.endswith(" needle")
    assert peak < 12 * len(text.encode())


async def test_delete_leaves_no_trace_in_any_file(ctx, make, model, dsh_home):
    model.add("zebrafinch " * 5000, "kept")
    gone, kept = await make(), await make()
    await gone.run("My password is xylophone", IMAGE), await kept.run("Hello")
    assert await ctx.sessions.search("xylophone")
    with pytest.raises(AgentError, match="no session 'absent'"):
        await ctx.sessions.delete(gone.session.id, "absent", kept.session.id)
    stored = b"".join(path.read_bytes() for path in dsh_home.rglob("*") if path.is_file())
    assert [word for word in (b"ylophone", b"ebrafinch", b"secretpixels", b"Hello") if word in stored] == [b"Hello"]
    with pytest.raises(AgentError, match="has been deleted"):
        await gone.run("Still there?")
    assert [info.id for info in await ctx.sessions.list()] == [kept.session.id]


async def test_a_jsonl_export_holds_everything_and_derives_each_request(ctx, make, model):
    model.add([ReasoningBlock("hm"), call("see")], "Line\u2028break")
    result = await (await make(tools=[function_tool(lambda: IMAGE, name="see")], max_tokens=9)).run("日本語")
    stored = await ctx.sessions.read(result.session_id)
    lines = "".join(to_jsonl(stored)).replace("\n", "\r\n\r\n").splitlines()
    assert from_jsonl(lines) == stored
    transcript, sent = Transcript(stored.images), []
    for event in map(Event.of, stored.records):
        if event.type == "assistant/message":
            sent.append(transcript.request())
        transcript.apply(event)
    assert [(r.messages, r.tools, r.system, r.max_tokens) for r in sent] == [
        (r.messages, r.tools, r.system, 9) for r in model.requests
    ]
    with pytest.raises(AgentError, match=r"line 7, .* event 0 is missing"):
        from_jsonl([*lines[:4], "", *lines[5:]])
    with pytest.raises(AgentError, match="in format 2"):
        from_jsonl([lines[0].replace('"version":1', '"version":2')])


async def test_a_markdown_export_keeps_text_as_text(ctx, make, model):
    model.add(call("show"), "See ![x](http://host/x) <script>\n```html\n<b>kept</b>")
    result = await (await make(tools=[function_tool(lambda: "```\n# not a heading", name="show")])).run("*Hi* <i>")
    page = "".join(to_markdown(await ctx.sessions.read(result.session_id)))
    assert page.startswith("# \\*Hi\\* \\<i\\>\n")
    assert "````\n```\n# not a heading\n````" in page
    assert page.endswith("See \\![x](http://host/x) \\<script>\n```html\n<b>kept</b>\n```\n")


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("Use `List<int>` or (`![a]`), not <b>.", "Use `List<int>` or (`![a]`), not \\<b>."),
        ("An open `\nthen `<b>`\n\n`<i>`", "An open `\nthen `\\<b>`\n\n`<i>`"),
        ('[a](x " `") <b> `', '[a](x " `") \\<b> `'),
        ("| `a | <b>` |", "| `a | \\<b>` |"),
    ],
)
async def test_a_markdown_export_leaves_alone_what_is_surely_code(ctx, make, model, said, written):
    model.add(said)
    result = await (await make()).run("Hi")
    assert "".join(to_markdown(await ctx.sessions.read(result.session_id))).endswith(f"\n{written}\n")


async def test_a_markdown_export_has_the_answer_and_messages_of_a_turn_that_never_ended(ctx, make, model):
    async def half(options):
        yield TextDelta(0, "So far")
        agent.steer("And this")
        agent.session.seal()
        pages.append("".join(to_markdown(await ctx.sessions.read(agent.session.id))))
        yield Finish()

    pages = []
    model.add(half, "Done")
    agent = await make()
    await agent.run("Hi")
    assert pages[0].endswith("## Assistant (unfinished)\n\nSo far\n\n## User (queued)\n\nAnd this\n")


@pytest.mark.parametrize("export", [to_jsonl, to_markdown])
async def test_an_export_names_a_damaged_event(ctx, make, model, export):
    model.add("a")
    stored = await ctx.sessions.read((await (await make()).run("Hi")).session_id)
    stored.records[1] = stored.records[1]._replace(data='{"tu')
    with pytest.raises(AgentError, match=r"Event 1 of session \w+ is damaged"):
        list(export(stored))
