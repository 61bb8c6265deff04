// One element for each kind of item in a conversation.

import { chatLink, fork, redo } from "./actions.js";
import { tell } from "./api.js";
import { button, composing, fold, h, icon, iconButton, markup, put } from "./dom.js";
import { attempt, copyButton } from "./overlays.js";
import { pictures, toolCall } from "./tools.js";
import { duration, say, t, tokens, untranslated } from "./words.js";

/** While a long block streams, it is in parts, and only the first has a header. */
function codeUnder(head) {
  const parts = [...head.closest(".prose").querySelectorAll(".code > pre")];
  const first = parts.indexOf(head.nextElementSibling);
  const next = parts.findIndex((part, i) => i > first && part.previousElementSibling);
  const texts = parts.slice(first, next < 0 ? undefined : next).map((part) => part.textContent);
  return texts.join("").replace(/\n$/, "");
}

/** The server's HTML, with a button on each block of code. */
export function prose(html) {
  const content = markup(html);
  for (const head of content.querySelectorAll(".code > header")) {
    head.append(copyButton(() => codeUnder(head), t("Copy code")));
  }
  return content;
}

export const reasoning = (label, body, open) => fold(".aside", [icon("right"), label], body, open);

function user(item, session) {
  const element = h("article.user", { "aria-label": t("You") });
  const show = () =>
    put(
      element,
      pictures(session, item.images),
      item.text && h(".bubble", item.text),
      h(
        ".actions",
        copyButton(() => item.text),
        iconButton("edit", t("Edit"), edit),
      ),
    );
  function edit() {
    const send = attempt(() => redo(session, item.seq, input.value));
    const onkeydown = (event) => {
      if (composing(event)) return;
      if (event.key === "Escape") show();
      else if (event.key === "Enter" && !event.shiftKey) send();
      else return;
      event.preventDefault();
    };
    const input = h("textarea", { "aria-label": t("Edit message"), onkeydown }, item.text);
    const note = h("small", t("It is sent in a fork. This session and your files stay as they are."));
    put(
      element,
      h(".editor", input, h(".buttons", note, button(t("Cancel"), show), button(t("Send"), send, ".primary"))),
    );
    input.focus();
    input.setSelectionRange(item.text.length, item.text.length);
  }
  return show();
}

function assistant(item, session, open) {
  return h(
    "article.assistant",
    { "aria-label": t("Assistant") },
    item.reasoning && reasoning(t("Reasoning"), () => item.reasoning, open),
    item.html && h(".prose", prose(item.html)),
  );
}

function notice({ notice, unsent }) {
  const needsKey = ["MISSING_CREDENTIAL", "INVALID_CREDENTIAL", "AUTH"].includes(notice.facts.code);
  return h(
    `.notice.${notice.level}`,
    { role: notice.level === "error" && "alert" },
    icon(notice.level === "info" ? "info" : "warning"),
    h("span", say(notice), untranslated(notice) && h("small", { lang: "en" }, untranslated(notice))),
    notice.kind === "forked" && h("a", { href: chatLink(notice.facts.source) }, t("Open the original")),
    needsKey && h("a", { href: "#/models" }, t("Add a key")),
    unsent && button(t("Put my message back"), () => tell("compose", unsent)),
  );
}

function end(item, session, open, answer) {
  const used = item.usage?.output_tokens > 0 && tokens(item.usage);
  return h(
    ".actions.end",
    answer && copyButton(() => answer, t("Copy answer")),
    item.prompt != null &&
      iconButton(
        "redo",
        t("Regenerate"),
        attempt(() => redo(session, item.prompt)),
      ),
    iconButton(
      "fork",
      t("Fork from here"),
      attempt(() => fork(session, item.turn)),
    ),
    h("small", [item.model, used, duration(item.ended - item.began)].filter(Boolean).join(" · ")),
  );
}

const context = (item, session, open) => reasoning(t("Context from {source}", item), () => item.text, open);

export const DRAW = { user, assistant, notice, end, context, tool: toolCall };
