// The plugins page: who provides and injects what.

import { api, get, hear } from "./api.js";
import { h, icon, put, svg } from "./dom.js";
import { attempt, toast } from "./overlays.js";
import { topBar } from "./sidebar.js";
import { t } from "./words.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [168, 26, 222, 33];
const states = () => ({ active: t("Active"), pending: t("Waiting"), failed: t("Failed"), disabled: t("Disabled") });

/** Each plugin stands one column to the right of all that it injects, and near them. */
function layOut(plugins) {
  const nodes = plugins.map((plugin) => ({ ...plugin }));
  for (const node of nodes)
    node.needs = nodes.filter((other) => other !== node && other.provides.some((key) => node.injects.includes(key)));
  const depth = (node) => {
    if (node.column === undefined) {
      node.column = 0; // So that a cycle ends.
      node.column = Math.max(-1, ...node.needs.map(depth)) + 1;
    }
    return node.column;
  };
  const columns = [];
  for (const node of nodes) (columns[depth(node)] ??= []).push(node);
  const rows = Math.max(...columns.filter(Boolean).map((column) => column.length));
  const pull = (node) => node.needs.reduce((sum, other) => sum + (other.y ?? 0), 0) / (node.needs.length || 1);
  const used = (node) => nodes.some((other) => other.needs.includes(node));
  columns.forEach((column, i) => {
    column.sort((a, b) => pull(a) - pull(b) || used(b) - used(a));
    const step = Math.min(DOWN * 1.6, (rows * DOWN) / column.length);
    column.forEach((node, j) =>
      Object.assign(node, { x: i * ACROSS + 2, y: (rows * DOWN - column.length * step) / 2 + j * step + 2 }),
    );
  });
  return { nodes, width: (columns.length - 1) * ACROSS + WIDTH + 4, height: rows * DOWN };
}

function picture(plugins, caption) {
  const { nodes, width, height } = layOut(plugins);
  const edges = nodes.flatMap((to) =>
    to.needs.map((from) => {
      const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
      return {
        from,
        to,
        element: svg("path", { class: "edge", d: `M${x1} ${y1}C${x1 + 36} ${y1} ${x2 - 36} ${y2} ${x2} ${y2}` }),
      };
    }),
  );
  function light(node) {
    const near = edges.filter((edge) => edge.from === node || edge.to === node);
    for (const edge of edges) edge.element.dataset.lit = near.includes(edge) ? (edge.to === node ? "in" : "out") : "";
    for (const other of nodes)
      other.element.classList.toggle(
        "dim",
        Boolean(node) && other !== node && !near.some((edge) => edge.from === other || edge.to === other),
      );
    const list = (label, keys) => keys.length > 0 && h("span", `${label}: `, h("code", keys.join(", ")));
    put(
      caption,
      node
        ? [h("strong", node.id), list(t("Provides"), node.provides), list(t("Injects"), node.injects)]
        : t("A line joins a plugin to those on its right that inject its service. Point at one to follow its lines."),
    );
  }
  for (const node of nodes) {
    const [on, off] = [() => light(node), () => light(null)];
    node.element = svg(
      "g",
      {
        class: `node ${node.state}`,
        transform: `translate(${node.x} ${node.y})`,
        tabindex: 0,
        role: "img",
        "aria-label": `${node.id}: ${states()[node.state] ?? node.state}`,
        onmouseenter: on,
        onfocus: on,
        onmouseleave: off,
        onblur: off,
      },
      svg("rect", { width: WIDTH, height: HEIGHT, rx: 7 }),
      svg("circle", { cx: 13, cy: HEIGHT / 2, r: 3.5 }),
      svg("text", { x: 24, y: HEIGHT / 2 + 4 }, node.id.length > 22 ? `${node.id.slice(0, 21)}…` : node.id),
    );
  }
  light(null);
  const props = {
    viewBox: `0 0 ${width} ${height}`,
    role: "group",
    "aria-label": t("Plugins"),
    style: { maxWidth: `${width}px`, minWidth: `${width * 0.75}px` },
  };
  return svg(
    "svg",
    props,
    edges.map((edge) => edge.element),
    nodes.map((node) => node.element),
  );
}

function table(plugins) {
  const keys = (names, missing = []) =>
    h(
      "td",
      names.map((name) => h(missing.includes(name) ? "code.missing" : "code", name)),
    );
  const row = (plugin) =>
    h(
      "tr",
      h("th", { scope: "row", title: plugin.origin }, plugin.id, plugin.name !== plugin.id && h("small", plugin.name)),
      h("td", h(`span.state.${plugin.state}`, states()[plugin.state] ?? plugin.state)),
      keys(plugin.provides),
      keys(plugin.injects, plugin.waits_for),
    );
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        [t("Plugin"), t("State"), t("Provides"), t("Injects")].map((name) => h("th", name)),
      ),
    ),
    h("tbody", plugins.map(row)),
  );
}

export function pluginsPage(signal) {
  const content = h(".wide");
  const refresh = attempt(async () => {
    const { plugins, problem } = await get("/plugins");
    const problems = [
      problem && t("The edit was not applied. {problem}", { problem }),
      ...plugins.map((plugin) => plugin.problem),
    ];
    const caption = h("figcaption");
    put(
      content,
      problems.map((text) => text && h(".notice.error", icon("warning"), h("span", text))),
      h("figure.card", caption, h(".graph", picture(plugins, caption))),
      h(".card.listing", table(plugins)),
    );
  });
  hear("plugins", refresh, signal);
  refresh();
  const reload = async () => {
    const done = await api("POST", "/plugins/reload").catch((error) =>
      error.status === 400 ? null : Promise.reject(error),
    );
    if (done?.reloaded.length === 0) toast(t("Nothing has changed."));
  };
  return {
    elements: [
      topBar(
        h(".heading", h("h1", t("Plugins"))),
        h("button", { onclick: attempt(reload) }, icon("redo"), t("Reload")),
      ),
      h(".page", content),
    ],
    title: () => t("Plugins"),
  };
}
