// Toasts, dialogs, menus and copying.

import { button, composing, h, icon, iconButton, put } from "./dom.js";
import { t } from "./words.js";

export const toasts = h(".toasts", { role: "status" });

export function toast(text, level = "info") {
  const element = h(
    `.toast.${level}`,
    h("span", text),
    iconButton("close", t("Close"), () => element.remove()),
  );
  toasts.append(element);
  while (toasts.children.length > 3) toasts.firstChild.remove();
  setTimeout(() => element.remove(), level === "info" ? 4000 : 12000);
}

/** A handler whose failure is shown. */
export const attempt =
  (work) =>
  async (...args) => {
    try {
      return await work(...args);
    } catch (error) {
      toast(error.message, "error");
    }
  };

export const field = (label, control, hint) =>
  h(".field", h("label", h("span", label), control), hint && h("small", hint));

/** A modal form. It stays open, with the error, until `submit` succeeds. */
export function dialog(title, content, action, submit, look = ".primary") {
  const problem = h("p.problem", { role: "alert" });
  const go = h(`button${look}`, action);
  const onsubmit = async (event) => {
    event.preventDefault();
    go.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      element.close();
    } catch (error) {
      problem.textContent = error.message;
    }
    go.disabled = false;
  };
  const onkeydown = (event) => event.key === "Enter" && composing(event) && event.preventDefault();
  const buttons = h(
    ".buttons",
    button(t("Cancel"), () => element.close()),
    go,
  );
  const form = h("form", { onsubmit, onkeydown }, h("h2", title), content, problem, buttons);
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, form);
  document.body.append(element);
  element.showModal();
  element.querySelector("input")?.select();
}

/** Show `content` under the button that was pressed. */
export function popover(anchor, content) {
  const element = h(".popover", { popover: "auto" }, content);
  element.addEventListener("toggle", (event) => event.newState === "closed" && element.remove());
  anchor.after(element);
  element.showPopover();
  const box = anchor.getBoundingClientRect();
  const below = box.bottom + element.offsetHeight + 8 < innerHeight;
  element.style.top = `${below ? box.bottom + 6 : box.top - element.offsetHeight - 6}px`;
  element.style.left = `${Math.max(8, box.right - element.offsetWidth)}px`;
  return element;
}

export function menu(anchor, entries) {
  const items = entries.map(([name, label, act]) => {
    const onclick = attempt(() => (element.hidePopover(), act()));
    return h("button.quiet", { role: "menuitem", onclick }, icon(name), label);
  });
  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    items.at((items.indexOf(document.activeElement) + step) % items.length).focus();
  };
  const element = popover(anchor, h(".menu", { role: "menu", onkeydown }, items));
  items[0].focus();
}

export function copyButton(text, label = t("Copy")) {
  const copy = async () => {
    if (!navigator.clipboard) throw new Error(t("The browser allows copying only on localhost or over HTTPS."));
    await navigator.clipboard.writeText(text());
    put(element, icon("check"));
    setTimeout(() => put(element, icon("copy")), 1500);
  };
  const element = iconButton("copy", label, attempt(copy));
  return element;
}
