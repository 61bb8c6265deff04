// What can be done with a whole session.

import { api, request, sessionPath, tell } from "./api.js";
import { h } from "./dom.js";
import { dialog, field, menu } from "./overlays.js";
import { t } from "./words.js";

export const chatLink = (id) => `#/s/${id}`;
export const go = (id) => void (location.hash = chatLink(id));

let forking = false;

/** One at a time: a second press would run the turn, and its tools, in a second fork. */
async function goOnInFork(path, body) {
  if (forking) return;
  forking = true;
  try {
    go((await api("POST", path, body)).id);
  } finally {
    forking = false;
  }
}

export const fork = (id, turns) => goOnInFork(`${sessionPath(id)}/fork`, { turns });
export const redo = (id, seq, text) => goOnInFork(`${sessionPath(id)}/redo`, { seq, text });

function rename({ id, title }) {
  const input = h("input", { name: "title", value: title, required: true, maxlength: 200, autocomplete: "off" });
  dialog(t("Rename"), field(t("Title"), input), t("Save"), (form) => api("PATCH", sessionPath(id), form));
}

async function download(id, format) {
  const response = await request("GET", `${sessionPath(id)}/export?format=${format}`);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `${id}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function remove({ id, title }) {
  const warning = h("p", t("“{title}” and the sessions of its subagents will be erased for good.", { title }));
  const erase = async () => {
    await api("DELETE", sessionPath(id));
    if (location.hash.startsWith(chatLink(id))) location.hash = "#/";
    tell("sessions");
  };
  dialog(t("Delete this session?"), warning, t("Delete"), erase, ".danger");
}

export function sessionMenu(anchor, session) {
  menu(anchor, [
    ["edit", t("Rename"), () => rename(session)],
    ["fork", t("Fork"), () => fork(session.id)],
    ["save", t("Export as Markdown"), () => download(session.id, "md")],
    ["save", t("Export as JSON lines"), () => download(session.id, "jsonl")],
    ["trash", t("Delete"), () => remove(session)],
  ]);
}
