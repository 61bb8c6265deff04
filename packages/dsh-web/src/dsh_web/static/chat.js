// The chat page, for a stored session or for one that begins with its first message.

import { chatLink, go } from "./actions.js";
import { api, get, hear, sessionPath } from "./api.js";
import { askCard } from "./ask.js";
import { composer } from "./composer.js";
import { button, fold, h, icon, iconButton, put } from "./dom.js";
import { sessionHeader } from "./header.js";
import { attempt } from "./overlays.js";
import { offeredModels, pickers } from "./pickers.js";
import { conversation } from "./thread.js";
import { t } from "./words.js";

let output = {};

function todoList(todos, open) {
  const done = todos.filter((todo) => todo.status === "completed").length;
  const current = todos.find((todo) => todo.status === "in_progress");
  const summary = [
    icon("right"),
    h("strong", t("Plan {done}/{all}", { done, all: todos.length })),
    h("span", current?.content),
  ];
  const row = (todo) =>
    h(
      "li",
      { "data-status": todo.status },
      icon(todo.status === "completed" ? "check" : todo === current ? "right" : ""),
      todo.content,
    );
  return done < todos.length && fold(".panel.todos", summary, () => h("ul", todos.map(row)), open);
}

function whyReadOnly(state) {
  if (state.deleted) return t("This session has been deleted.");
  if (state.elsewhere) return t("Another process is running this session. You can write here once its turn ends.");
  return (
    state.parent && [
      t("This is a subagent's session."),
      h("a", { href: chatLink(state.parent) }, t("Back to its parent")),
    ]
  );
}

export function chatPage(signal, id) {
  let [state, chosen, scratch] = [{}, {}, null];
  const header = sessionHeader(id, "chat");
  const [asking, queued, todos, printed, welcome] = [h("div"), h(".queued"), h("div"), h("div"), h(".welcome")];
  const [readOnly, announcer] = [h(".panel.read-only", { hidden: true }), h(".unseen", { role: "status" })];
  const thread = conversation(id, signal, [asking, queued]);
  const controls = pickers(attempt(choose), signal);
  const stop = attempt(() => api("POST", `${sessionPath(id)}/stop`));
  const box = composer({ session: id, signal, controls: controls.elements, send, stop, commands });
  let ready = id ? null : attempt(greet)();

  function choose(change) {
    if (change.model) localStorage.setItem("model", change.model);
    if (!id) {
      chosen = { ...chosen, ...(change.model && { effort: undefined }), ...change };
      return controls.show({ ...state, ...chosen });
    }
    // One after another, and before the next message.
    const done = Promise.resolve(ready).then(() => api("PATCH", sessionPath(id), change));
    ready = done.catch(() => controls.show(state));
    return done;
  }

  async function greet() {
    state = await get("/defaults");
    const last = localStorage.getItem("model");
    const works = last && (await get(`/models/${encodeURIComponent(last)}`).catch(() => null));
    state = { ...state, model: works ? last : state.model };
    controls.show({ ...state, ...chosen });
    const tryEcho = attempt(async () => {
      const echo = (await offeredModels()).find((group) => group.provider === "echo");
      if (echo) choose({ model: echo.models[0].id });
      (echo ? box : controls).focus();
    });
    const start = [
      h(
        "p",
        t(
          "No model is chosen yet. Add a key, pick a model below, or try the page with Echo, which repeats what you say.",
        ),
      ),
      h(".buttons", h("a.button.primary", { href: "#/models" }, t("Add a key")), button(t("Try Echo"), tryEcho)),
    ];
    const folder = h("p.folder", icon("folder"), h("span", state.workspace));
    put(
      welcome,
      h("img", { src: "/static/icon.svg", alt: "" }),
      h("h2", t("What shall we work on?")),
      folder,
      !state.model && start,
    );
  }

  async function begin() {
    await ready;
    if (id) return id;
    if (!(chosen.model ?? state.model)) throw new Error(t("Choose a model first."));
    return (await api("POST", "/sessions", { model: state.model, ...chosen })).id;
  }

  async function commands(name) {
    scratch ??= await begin();
    return get(`${sessionPath(scratch)}/commands${name && `?choices=${name}`}`);
  }

  async function send(letter) {
    let session = await begin();
    output = {};
    if (letter.text.trimStart().startsWith("/")) {
      const { text: line, ...rest } = letter;
      output = await api("POST", `${sessionPath(session)}/commands`, { line, ...rest });
      session = output.session;
    } else await api("POST", `${sessionPath(session)}/messages`, letter);
    if (session !== id && !signal.aborted) go(session);
    print();
    thread.pin();
    return { next: session, tookImages: output.sent !== false };
  }

  function print() {
    const close = iconButton("close", t("Close"), () => ((output = {}), print(), box.focus()));
    put(
      printed,
      output.session === id && output.text && h(".panel.printed", { role: "status" }, h("pre", output.text), close),
    );
  }

  function showState(now) {
    const changed = (name) => JSON.stringify(now[name]) !== JSON.stringify(state[name]);
    if (changed("ask")) {
      const hadFocus = asking.contains(document.activeElement);
      put(asking, now.ask && askCard(now.ask, id));
      if (now.ask) announcer.textContent = t("Waiting for you");
      if (hadFocus) box.focus();
    }
    if (changed("queued"))
      put(
        queued,
        now.queued.map((text) => h("article.user", h(".bubble", text || t("Attached image")), h("small", t("Queued")))),
      );
    if (changed("todos")) put(todos, todoList(now.todos, todos.firstChild?.open));
    if (changed("busy") && "busy" in state) announcer.textContent = now.busy ? t("Working") : t("The turn has ended.");
    if (["model", "effort", "sandbox"].some(changed)) controls.show(now);
    state = now;
    header.show(state);
    box.setBusy(state.busy);
    refuse(whyReadOnly(state));
  }

  function refuse(why) {
    put(readOnly, why).hidden = !why;
    box.element.hidden = Boolean(why);
  }

  if (!id) hear("plugins", attempt(greet), signal);
  print();
  return {
    session: id,
    elements: [
      header.element,
      id ? thread.element : welcome,
      h(".dock", todos, printed, readOnly, box.element),
      announcer,
    ],
    title: header.title,
    focus: () => matchMedia("(pointer: coarse)").matches || box.focus(),
    show(frame) {
      if (frame.error) return refuse(frame.error.message);
      if (frame.state) showState(frame.state);
      thread.show(frame);
    },
  };
}
