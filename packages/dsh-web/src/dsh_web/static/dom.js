// Building elements. Strings always become text; only `markup` takes HTML, which the server has made safe.

export function h(spec, props, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  return fill(element, props, children);
}

export function svg(tag, props, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

function fill(element, props, children) {
  if (props?.constructor !== Object) [props, children] = [{}, [props, ...children]];
  for (const [name, value] of Object.entries(props)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replace the children, leaving out those that are empty or false. */
export function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export function markup(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Characters that would hide or reorder part of a command are spelt out. */
export function visible(text) {
  const spelt = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\u2028\u2029]/gu, spelt);
}

/** Whether a key belongs to an input method. Safari ends the composition before it sends that Enter. */
export const composing = (event) => event.isComposing || event.keyCode === 229;

const PATHS = {
  plus: "M12 5v14M5 12h14",
  search: "M17 11a6 6 0 1 1-12 0 6 6 0 0 1 12 0zM15.5 15.5 20 20",
  menu: "M4 7h16M4 12h16M4 17h16",
  more: "M5 12h.5M11.75 12h.5M18.5 12h.5",
  close: "M6 6l12 12M18 6 6 18",
  up: "M12 19V5M6 11l6-6 6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  right: "m9 6 6 6-6 6",
  stop: "M8 8h8v8H8z",
  check: "m5 13 4.5 4.5L19 7",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  edit: "M4 20l1-4.5L16 4.5 19.5 8l-11 11zM14 7l3 3",
  redo: "M19 9a7.5 7.5 0 1 0 .5 4M19.5 4v5h-5",
  fork: "M7 4v16M17 4v4c0 4-10 3-10 8",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  save: "M12 4v11M7 10l5 5 5-5M5 20h14",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9h.1",
  model: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  theme: "M20 12a8 8 0 1 1-16 0 8 8 0 0 1 16 0zM12 4v16M12 9l5-3M12 14l7.5-4.5M12 19l7.5-4.5",
  shield: "M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6z",
  gauge: "M4 17a9 9 0 1 1 16 0M12 14l4-5",
  folder: "M3 6h6l2 2h10v11H3z",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  info: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0zM12 11v5M12 8v.1",
  read: "M6 3h8l4 4v14H6zM9 12h6M9 16h6",
  execute: "m5 7 5 5-5 5M13 18h6",
  fetch: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0zM3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
  think: "M12 3l2 7 7 2-7 2-2 7-2-7-7-2 7-2z",
  other: "M5 5h6v6H5zM13 13h6v6h-6zM13 8h3v5",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

export const iconButton = (name, label, onclick) =>
  h("button.quiet.square", { type: "button", "aria-label": label, title: label, onclick }, icon(name));

export const button = (label, onclick, look = "") => h(`button${look}`, { type: "button", onclick }, label);

/** A `details` whose body is built when it is first opened. */
export function fold(look, summary, body, open = false) {
  const element = h(`details${look}`, { open }, h("summary", summary));
  const build = () => element.open && element.children.length === 1 && element.append(h(".body", body()));
  element.addEventListener("toggle", build);
  build();
  return element;
}
