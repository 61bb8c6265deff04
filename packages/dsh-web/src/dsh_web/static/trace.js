// The trace page: a timeline of each turn, and the request of any step.

import { chatLink } from "./actions.js";
import { get, sessionPath } from "./api.js";
import { button, fold, h, icon, iconButton, put, visible } from "./dom.js";
import { sessionHeader } from "./header.js";
import { attempt, copyButton } from "./overlays.js";
import { pictures } from "./tools.js";
import { duration, t, tokens } from "./words.js";

const PAGE = 20;
const json = (value) => JSON.stringify(value, null, 2);
const exact = (text) => h("pre", visible(text));

function message({ role, content }, session, open) {
  const block = (part) => {
    if (part.type === "image") return pictures(session, [part.sha256]);
    if (part.type === "tool-result") return [h("h4", `${part.type} ${part.tool_call_id}`), part.content.map(block)];
    if (part.type === "tool-call") return [h("h4", `${part.type} ${part.name} ${part.id}`), exact(part.arguments)];
    return [part.type !== "text" && h("h4", part.type), exact(part.text)];
  };
  const gist = (part) => part?.text ?? part?.name ?? gist(part?.content?.[0] ?? { text: part?.type ?? "" });
  return section(role, gist(content.at(-1)), () => content.map(block), open);
}

const section = (name, gist, body, open) =>
  fold(".part", [icon("right"), h("strong", name), h("span", visible(gist.slice(0, 200)))], body, open);

function requestView(sent, session) {
  const { system, tools = [], messages, ...settings } = sent;
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const tool = ({ name, description, parameters }) =>
    section(name, description, () => [exact(description), exact(json(parameters))]);
  return [
    h(
      "dl.figures",
      Object.entries(settings).map(([name, value]) => [h("dt", name), h("dd", shown(value))]),
    ),
    system && section(t("System prompt"), system, () => exact(system)),
    tools.length > 0 &&
      section(t("Tools ({count})", { count: tools.length }), tools.map(({ name }) => name).join(", "), () =>
        tools.map(tool),
      ),
    h("h3", t("Messages ({count})", { count: messages.length })),
    messages.map((one, i) => message(one, session, i === messages.length - 1)),
  ];
}

export function tracePage(signal, id) {
  let [last, selected, drawn, timer, busy] = [PAGE, null, "", 0, false];
  const header = sessionHeader(id, "trace");
  const turns = h(".turns");
  const panel = h("aside.request", { hidden: true, tabindex: -1, "aria-label": t("What the model was sent") });
  const mark = () =>
    turns.querySelectorAll("[data-key]").forEach((row) => (row.ariaPressed = `${row.dataset.key === selected}`));

  function close() {
    turns.querySelector("[aria-pressed=true]")?.focus();
    [selected, panel.hidden] = [null, true];
    mark();
  }
  panel.addEventListener("keydown", (event) => event.key === "Escape" && close());

  async function inspect(key, turn, span) {
    const sent = await get(`${sessionPath(id)}/requests/${span.seq}`);
    const title = h(
      ".heading",
      h("h2", t("What the model was sent")),
      h("small", t("Turn {turn}, step {step}", { turn, step: span.step })),
    );
    const top = h(
      "header",
      title,
      copyButton(() => json(sent), t("Copy as JSON")),
      iconButton("close", t("Close"), close),
    );
    put(panel, top, h(".content", span.error && h("p.problem", span.error), requestView(sent, id))).hidden = false;
    selected = key;
    mark();
    panel.focus();
  }

  function turnView(turn) {
    const now = busy ? Date.now() : Math.max(turn.start, ...turn.spans.map((span) => span.end ?? span.start));
    const length = Math.max(1, (turn.end ?? now) - turn.start);
    const row = (span, i) => {
      const [key, took] = [`${turn.turn}.${i}`, Math.max(0, (span.end ?? now) - span.start)];
      const name = { request: t("Step {step}", span), wait: t("Waiting for you"), compaction: t("Compaction") }[
        span.kind
      ];
      const status = { failed: t("Failed"), refused: t("Refused"), interrupted: t("Interrupted") }[span.status];
      const share = (ms) => `${Math.min(100, (ms / length) * 100)}%`;
      const cells = [
        h(
          "span.label",
          { title: span.label },
          name && h("strong", name),
          status && h("em", status),
          h("span", visible(span.label)),
        ),
        h("span.track", h("span", { style: { left: share(span.start - turn.start), width: share(took) } })),
        h("span.tokens", span.usage && tokens(span.usage)),
        h("span.took", duration(took)),
      ];
      const look = `.span.${span.kind}-span.${span.status}`;
      if (span.kind === "request")
        return h(`button${look}`, { "data-key": key, onclick: attempt(() => inspect(key, turn.turn, span)) }, cells);
      return span.session ? h(`a${look}`, { href: `${chatLink(span.session)}/trace` }, cells) : h(look, cells);
    };
    const facts = [turn.usage && tokens(turn.usage), duration(length)].filter(Boolean).join(" · ");
    return h(
      "section.card",
      h("header", h("h2", t("Turn {turn}", turn)), h("span", turn.prompt), h("small", facts)),
      turn.spans.map(row),
    );
  }

  const refresh = attempt(async () => {
    const found = await get(`${sessionPath(id)}/trace?last=${last}`);
    if (busy) soon();
    else if (drawn === JSON.stringify(found)) return;
    const [first, focused] = [!drawn, document.activeElement.dataset.key];
    drawn = JSON.stringify(found);
    put(
      turns,
      h(
        "p.hint",
        found.length ? t("Choose a step to see exactly what the model was sent.") : t("This session has no turns yet."),
      ),
      found[0]?.turn > 1 && button(t("Show earlier turns"), () => ((last += PAGE), refresh()), ".quiet"),
      found.map(turnView),
    );
    mark();
    if (focused) turns.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
    if (first) turns.scrollTop = turns.scrollHeight;
  });

  function soon() {
    timer ||= setTimeout(() => ((timer = 0), signal.aborted || refresh()), drawn ? 1000 : 0);
  }

  return {
    session: id,
    elements: [header.element, h(".trace", turns, panel)],
    title: header.title,
    show(frame) {
      if (frame.error) return put(turns, h("p.problem", frame.error.message));
      if (frame.state) (header.show(frame.state), (busy = frame.state.busy || frame.state.elsewhere));
      if (frame.state || frame.items) soon();
    },
  };
}
