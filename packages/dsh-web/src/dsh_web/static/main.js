// Signing in, routing, and the keys that work everywhere.

import { follow, get, hear, tell } from "./api.js";
import { chatPage } from "./chat.js";
import { composing, h, put } from "./dom.js";
import { field, toast, toasts } from "./overlays.js";
import { sidebar } from "./sidebar.js";
import { t } from "./words.js";

const main = h("main");
const banner = h(".offline", { role: "alert", hidden: true }, t("The connection is lost. Trying again…"));
let page, leaving, stream, news, locked, asking;

function signIn(refused) {
  if (locked) return;
  locked = true;
  stream?.abort();
  if (location.hash.startsWith("#/")) sessionStorage.setItem("back", location.hash);
  addEventListener("storage", (event) => event.key === "proof" && location.reload()); // Another tab has signed in.
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.assign(`/?token=${encodeURIComponent(input.value.trim().replace(/^.*token=/, ""))}`);
  };
  const form = h(
    "form.sign-in",
    { onsubmit },
    h("img", { src: "/static/icon.svg", alt: "" }),
    h("h1", t("This server needs its token")),
    h("p", t("Open the address that dsh web printed, or paste it here. It changes each time dsh web starts.")),
    field(t("Token or address"), input),
    refused && h("p.problem", { role: "alert" }, t("That is not this server's token.")),
    h("button.primary", t("Continue")),
  );
  put(document.body, h("main", form));
  input.focus();
}

function show(frame) {
  if (frame.news) {
    const [old, now] = [news, (news = frame.news)];
    if (old?.sessions !== now.sessions) tell("sessions");
    if (old && old.plugins !== now.plugins) tell("plugins");
    if (old && old.edits !== now.edits) {
      if (now.problem) toast(t("The edit was not applied. {problem}", now), "error");
      else if (now.reloaded.length) toast(t("Reloaded: {rows}", { rows: now.reloaded.join(", ") }));
    }
  }
  page.show?.(frame);
  if (frame.state?.deleted) stream.abort();
  entitle();
}

function entitle() {
  document.title = `${asking ? "● " : ""}${page?.title() ? `${page.title()} · ` : ""}dsh`;
}

// A browser allows six connections to a server, so a hidden tab gives its own up.
function connect() {
  stream?.abort();
  if (document.hidden || locked || !page) return;
  stream = new AbortController();
  follow(page.session, show, stream.signal);
}

async function navigate() {
  if (locked) return;
  const [, name, id, part] = location.hash.split("/");
  leaving?.abort();
  stream?.abort();
  const { signal } = (leaving = new AbortController());
  let make = chatPage;
  if (name === "models") make = (await import("./models.js")).modelsPage;
  if (name === "plugins") make = (await import("./plugins.js")).pluginsPage;
  if (part === "trace") make = (await import("./trace.js")).tracePage;
  if (signal.aborted) return;
  page = make(signal, name === "s" ? id : undefined);
  put(main, page.elements);
  page.focus?.();
  entitle();
  connect();
}

function onKey(event) {
  const command = event.ctrlKey || event.metaKey;
  if (composing(event)) return;
  if (command && event.key === "k") {
    document.body.classList.add("drawer");
    document.querySelector(".search input")?.focus();
  } else if (command && event.shiftKey && event.key.toLowerCase() === "o") location.hash = "#/";
  else return event.key === "Escape" && document.body.classList.remove("drawer");
  event.preventDefault();
}

// The second half of a double click would land on whatever has taken the button's place: Stop, or the next approval.
function onClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

const proof = location.hash.match(/^#proof=(\w+)$/)?.[1];
const refused = location.hash === "#refused";
if (proof) localStorage.setItem("proof", proof);
if (proof || refused) history.replaceState(null, "", sessionStorage.getItem("back") ?? "#/");
sessionStorage.removeItem("back");

hear("locked", () => signIn(refused));
await get("/sessions?limit=0").catch(() => {});
if (!locked) {
  const skip = h(
    "button.skip",
    { onclick: () => main.querySelector("textarea, .top ~ * :is(button, a)")?.focus() },
    t("Skip to the content"),
  );
  put(
    document.body,
    skip,
    sidebar(),
    h(".scrim", { onclick: () => document.body.classList.remove("drawer") }),
    main,
    banner,
    toasts,
  );
  hear("online", (online) => (banner.hidden = online));
  hear("asking", (now) => ((asking = now), entitle()));
  addEventListener("hashchange", navigate);
  addEventListener("keydown", onKey);
  addEventListener("click", onClick, { capture: true });
  document.addEventListener("visibilitychange", connect);
  navigate();
}
