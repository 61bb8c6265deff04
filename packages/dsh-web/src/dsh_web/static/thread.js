// The conversation. A frame touches only what it changes, and earlier items are fetched as the reader scrolls up.

import { get, sessionPath } from "./api.js";
import { button, h, iconButton, put } from "./dom.js";
import { DRAW, prose, reasoning } from "./items.js";
import { attempt } from "./overlays.js";
import { count, t } from "./words.js";

const NEAR = 40;

function newDraft(id) {
  const [thoughts, tail] = [h("span"), h(".tail")];
  const aside = reasoning(t("Reasoning"), () => thoughts);
  const text = h(".prose", tail);
  aside.hidden = true;
  return {
    id,
    aside,
    element: h("article.assistant.draft", { "aria-busy": "true" }, aside, text),
    add(frame) {
      if (frame.thoughts) (thoughts.append(frame.thoughts), (aside.hidden = false));
      if (frame.blocks.length) tail.before(prose(frame.blocks.join("")));
      put(tail, prose(frame.tail));
    },
  };
}

export function conversation(session, signal, foot) {
  const shown = new Map();
  let [first, pinned, lastTop, loading, draft, doing, state] = [0, true, 0, false, null, null, {}];
  const [list, live, working] = [h(".items"), h(".live"), h(".working", { hidden: true })];
  const earlier = button(t("Show earlier messages"), attempt(loadEarlier), ".quiet.earlier");
  const column = h(".column", earlier, list, live, working, foot);
  const scroller = h(".scroller", { onscroll, tabindex: 0, role: "region", "aria-label": t("Conversation") }, column);
  const jump = iconButton("down", t("Go to the end"), pin);
  jump.className = "jump square";
  earlier.hidden = jump.hidden = true;

  function pin() {
    [pinned, jump.hidden] = [true, true];
    scroller.scrollTop = scroller.scrollHeight;
  }

  function onscroll() {
    const top = scroller.scrollTop;
    if (scroller.scrollHeight - top - scroller.clientHeight < NEAR) pinned = true;
    else if (top < lastTop) pinned = false;
    [lastTop, jump.hidden] = [top, pinned];
    if (top < 400 && !pinned) attempt(loadEarlier)();
  }

  const resizes = new ResizeObserver(() => pinned && pin());
  for (const element of [column, scroller]) resizes.observe(element);
  signal.addEventListener("abort", () => resizes.disconnect());
  column.addEventListener("click", (event) => {
    const details = event.target.closest("summary")?.parentElement;
    if (!details) return;
    details.dataset.chosen = "";
    if (!details.open && !state.busy) pinned = false; // What was opened stays where it is.
  });

  function draw(item, open) {
    const before = [1, 2].map((back) => shown.get(item.index - back)?.item).find((other) => other?.kind !== "notice");
    const element = DRAW[item.kind](item, session, open, before?.kind === "assistant" && before.text);
    shown.set(item.index, { item, element });
    return element;
  }

  async function loadEarlier() {
    if (loading || !first) return;
    loading = true;
    try {
      const before = first;
      const items = await get(`${sessionPath(session)}/items?before=${before}`);
      if (before !== first) return;
      const fromEnd = scroller.scrollHeight - scroller.scrollTop;
      list.prepend(...items.map((item) => draw(item)));
      first = items[0].index;
      earlier.hidden = !first;
      scroller.scrollTop = lastTop = scroller.scrollHeight - fromEnd;
    } finally {
      loading = false;
    }
  }

  function showItems({ items, reset }) {
    // After a reconnection, what is on the page stays if the new items join on to it.
    if (reset && !shown.has(items[0]?.index)) {
      shown.clear();
      put(list);
      first = items[0]?.index ?? 0;
      earlier.hidden = !first;
    }
    for (const item of items) {
      const old = shown.get(item.index);
      if (item.index < first || JSON.stringify(old?.item) === JSON.stringify(item)) continue;
      if (old) old.element.replaceWith(draw(item, old.element.querySelector("[data-chosen]")?.open));
      else list.append(draw(item, item.kind === "assistant" ? draft?.aside.open : undefined));
    }
    for (let index = (items.at(-1)?.index ?? -1) + 1; reset && shown.has(index); index++) {
      shown.get(index).element.remove();
      shown.delete(index);
    }
  }

  function show(frame) {
    state = frame.state ?? state;
    if (frame.items) showItems(frame);
    if (frame.reset || frame.draft === null || (frame.draft && frame.draft.id !== draft?.id)) {
      draft = frame.draft && newDraft(frame.draft.id);
      put(live, draft?.element);
      doing = null;
    }
    if (frame.draft) {
      draft.add(frame.draft);
      const { calling, chars, tail } = frame.draft;
      doing = calling
        ? t("Preparing {tool} ({size} characters)", { tool: calling, size: count(chars) })
        : tail
          ? t("Writing")
          : t("Thinking");
    }
    column.classList.toggle("idle", !state.busy && !state.elsewhere);
    working.hidden = !(state.busy || state.elsewhere) || Boolean(state.ask);
    if (working.textContent !== (doing ?? t("Working"))) working.textContent = doing ?? t("Working");
  }

  return { element: h(".thread", scroller, jump), show, pin };
}
