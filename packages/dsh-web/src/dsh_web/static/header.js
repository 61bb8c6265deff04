// The bar above a session: its title, its two views, what it has used, and its menu.

import { chatLink, sessionMenu } from "./actions.js";
import { h, iconButton, put, svg } from "./dom.js";
import { popover } from "./overlays.js";
import { topBar } from "./sidebar.js";
import { count, percent, spent, t, tokensIn } from "./words.js";

function figures(spending) {
  const { usage, requests, context, window } = spending;
  const read = tokensIn(usage);
  const rows = [
    [
      t("Context"),
      context == null
        ? t("unknown")
        : window
          ? `${count(context)} / ${count(window)} (${percent(context / window)})`
          : count(context),
    ],
    [t("Tokens in"), read.toLocaleString()],
    [
      t("Cache hits"),
      `${usage.cache_read_tokens.toLocaleString()} (${percent(usage.cache_read_tokens / (read || 1))})`,
    ],
    [t("Tokens out"), usage.output_tokens.toLocaleString()],
    usage.reasoning_tokens && [t("Reasoning"), usage.reasoning_tokens.toLocaleString()],
    [t("Requests"), requests.toLocaleString()],
    [t("Cost"), spent(spending) ?? t("unknown")],
  ];
  return h(
    "dl.figures",
    rows.map((row) => row && [h("dt", row[0]), h("dd", row[1])]),
  );
}

function gist(spending) {
  const { usage, context, window } = spending;
  const share = window && context != null ? Math.min(1, context / window) : null;
  const circle = (props) => svg("circle", { cx: 8, cy: 8, r: 6, pathLength: 1, ...props });
  const ring = svg(
    "svg",
    { class: `ring ${share > 0.7 ? "full" : ""}`, viewBox: "0 0 16 16" },
    circle(),
    circle({ "stroke-dasharray": `${share ?? 0} 1` }),
  );
  const total = t("{count} tokens", { count: count(tokensIn(usage) + usage.output_tokens) });
  return [ring, h("span", [share != null && percent(share), total, spent(spending)].filter(Boolean).join(" · "))];
}

export function sessionHeader(id, view) {
  let state;
  const title = h("h1", id ? "" : t("New session"));
  const folder = h("small");
  const tab = (name, label, href) => h("a", { href, "aria-current": view === name && "page" }, label);
  const tabs = h(".tabs", tab("chat", t("Chat"), chatLink(id)), tab("trace", t("Trace"), `${chatLink(id)}/trace`));
  const usage = h("button.quiet.usage", {
    "aria-label": t("Usage"),
    hidden: true,
    onclick: () => popover(usage, figures(state.spending)),
  });
  const more = iconButton("more", t("Session actions"), () => state && sessionMenu(more, state));
  return {
    element: topBar(h(".heading", title, folder), id && [usage, tabs, more]),
    title: () => state?.title,
    show(now) {
      state = now;
      title.textContent = state.title || t("New session");
      folder.textContent = folder.title = state.workspace ?? "";
      usage.hidden = !state.spending?.requests;
      if (state.spending) put(usage, gist(state.spending));
    },
  };
}
