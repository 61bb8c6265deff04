// The list of sessions, its search, and the links to the other pages.

import { chatLink, sessionMenu } from "./actions.js";
import { get, hear, tell } from "./api.js";
import { button, h, icon, iconButton, put } from "./dom.js";
import { menu } from "./overlays.js";
import { day, t } from "./words.js";

const PAGE = 100;
const POLL_MS = 4000;

function setTheme(theme) {
  localStorage.setItem("theme", theme);
  document.documentElement.dataset.theme = theme;
}

function setLanguage(language) {
  localStorage.setItem("language", language);
  location.reload();
}

export function sidebar() {
  let [limit, shown, asked, timer] = [PAGE, "", 0, 0];
  const list = h(".sessions");
  const search = h("input", {
    type: "search",
    maxlength: 500,
    placeholder: t("Search"),
    "aria-label": t("Search sessions"),
  });
  search.addEventListener("input", () => soon(150));

  function row(session) {
    const title = session.title || t("New session");
    const status = session.asking ? t("Waiting for you") : session.busy && t("Running");
    const dot = status && h(`span.dot.${session.asking ? "asking" : "running"}`, { role: "img", "aria-label": status });
    const text = h("span.text", h("span", title), session.snippet && h("small", session.snippet));
    const more = iconButton("more", t("Actions for {title}", { title }), () => sessionMenu(more, session));
    return h(".session", h("a", { href: chatLink(session.id), title }, text, dot), more);
  }

  async function refresh() {
    const [mine, query] = [++asked, search.value.trim()];
    const found = await get(`/sessions?limit=${limit}&q=${encodeURIComponent(query)}`).catch((error) => error);
    if (mine !== asked || found.code === "OFFLINE" || found.code === "UNAUTHORIZED") return;
    if (found instanceof Error) return void ((shown = ""), put(list, h("p.hint", found.message)));
    tell(
      "asking",
      found.some((session) => session.asking),
    );
    const rows = found.map((session) => ({ ...session, updated_at: query ? "" : day(session.updated_at), turns: 0 }));
    const now = JSON.stringify([rows, !query, limit]);
    if (now === shown || list.querySelector(":popover-open")) return;
    shown = now;
    const focused = list.contains(document.activeElement) && document.activeElement.getAttribute("href");
    put(
      list,
      rows.map((session, i) => [
        session.updated_at !== (rows[i - 1]?.updated_at ?? "") && h("h2", session.updated_at),
        row(session),
      ]),
      !rows.length && h("p.hint", query ? t("No session has those words.") : t("Your sessions will be listed here.")),
      rows.length === limit && button(t("Show more"), () => ((limit += PAGE), refresh()), ".quiet"),
    );
    mark();
    if (focused) list.querySelector(`[href="${focused}"]`)?.focus();
  }

  function soon(ms) {
    timer ||= setTimeout(() => ((timer = 0), refresh()), ms);
  }

  function mark() {
    const here = location.hash.replace(/\/trace$/, "");
    for (const link of element.querySelectorAll(".session a, footer a"))
      link.ariaCurrent = link.hash === here ? "page" : null;
  }

  const theme = iconButton("theme", t("Theme"), () =>
    menu(
      theme,
      [
        ["light", t("Light")],
        ["dark", t("Dark")],
        ["", t("As the system")],
      ].map(([name, label]) => [
        document.documentElement.dataset.theme === name ? "check" : "",
        label,
        () => setTheme(name),
      ]),
    ),
  );
  const speech = iconButton("fetch", t("Language"), () =>
    menu(
      speech,
      [
        ["en", "English"],
        ["zh", "中文"],
      ].map(([code, label]) => [
        document.documentElement.lang.startsWith(code) ? "check" : "",
        label,
        () => setLanguage(code),
      ]),
    ),
  );
  const element = h(
    "nav.sidebar",
    { "aria-label": t("Sessions") },
    h("header", h("img", { src: "/static/icon.svg", alt: "" }), h("strong", "dsh"), theme, speech),
    h("a.button", { href: "#/" }, icon("plus"), t("New session")),
    h(".search", icon("search"), search),
    list,
    h(
      "footer",
      h("a", { href: "#/models" }, icon("model"), t("Models")),
      h("a", { href: "#/plugins" }, icon("plug"), t("Plugins")),
    ),
  );
  element.addEventListener("click", (event) => event.target.closest("a") && document.body.classList.remove("drawer"));
  hear("sessions", () => soon(100));
  addEventListener("hashchange", mark);
  setInterval(refresh, POLL_MS); // For what other processes do, and for a hidden tab, which has no stream.
  refresh();
  mark();
  return element;
}

export function topBar(...children) {
  const open = iconButton("menu", t("Show sessions"), () => {
    document.body.classList.add("drawer");
    document.querySelector(".sidebar a").focus();
  });
  open.classList.add("opener");
  return h("header.top", open, children);
}
