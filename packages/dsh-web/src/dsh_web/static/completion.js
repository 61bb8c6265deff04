// The list of slash commands, and of a command's arguments, above the message box.

import { h, put } from "./dom.js";
import { t } from "./words.js";

const MOST = 50;

/** `fetchOptions(command)` gives the commands, or with a name the arguments of that one. */
export function completion(input, fetchOptions) {
  let [options, active, cache] = [[], 0, new Map()];
  const element = h(".completion", { id: "completion", role: "listbox", "aria-label": t("Commands"), hidden: true });
  input.setAttribute("aria-controls", element.id);

  function draw() {
    const row = (option, i) => {
      const onmousedown = (event) => (event.preventDefault(), accept(option));
      return h(
        "div",
        { id: `option-${i}`, role: "option", "aria-selected": `${i === active}`, onmousedown },
        h("code", option.label),
        h("span", t(option.help)),
      );
    };
    put(element, options.map(row)).hidden = !options.length;
    if (options.length) input.setAttribute("aria-activedescendant", `option-${active}`);
    else input.removeAttribute("aria-activedescendant");
    element.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    [options, cache] = [[], new Map()];
    draw();
  }

  function accept(option) {
    input.value = option.line;
    input.dispatchEvent(new Event("input"));
  }

  async function update() {
    const line = input.value;
    const [, name, rest] = line.match(/^\/([\w-]*)(?: (.*))?$/) ?? [];
    if (name === undefined) return options.length && close();
    const command = rest === undefined ? "" : name;
    if (!cache.has(command))
      cache.set(
        command,
        fetchOptions(command).catch(() => []),
      );
    const found = await cache.get(command);
    if (input.value !== line) return;
    options = found
      .filter((option) =>
        command
          ? `${option.name} ${option.help}`.toLowerCase().includes(rest.toLowerCase())
          : option.name.startsWith(name),
      )
      .slice(0, MOST)
      .map(({ name, help }) =>
        command ? { label: name, help, line: `/${command} ${name}` } : { label: `/${name}`, help, line: `/${name} ` },
      );
    active = Math.max(
      0,
      options.findIndex((option) => option.line.trim() === line.trim()),
    );
    draw();
  }

  /** Whether the key was used. Enter on a line that is whole is left for sending. */
  function key(event) {
    if (!options.length) return false;
    const step = { ArrowDown: 1, ArrowUp: options.length - 1 }[event.key];
    const whole = options[active].line.trim() === input.value.trim() || (input.value.endsWith(" ") && !active);
    if (step) ((active = (active + step) % options.length), draw());
    else if (event.key === "Escape") close();
    else if ((event.key === "Tab" && !event.shiftKey) || (event.key === "Enter" && !whole)) accept(options[active]);
    else return false;
    return true;
  }

  input.addEventListener("input", update);
  input.addEventListener("blur", close);
  return { element, key, close };
}
