// An approval or a question, in the conversation.

import { chatLink } from "./actions.js";
import { api, sessionPath } from "./api.js";
import { button, composing, h, icon, visible } from "./dom.js";
import { attempt } from "./overlays.js";
import { command, diff } from "./tools.js";
import { t } from "./words.js";

export function askCard(ask, session) {
  const answer = attempt((body) => api("POST", `${sessionPath(session)}/answers/${ask.id}`, body));
  const child = ask.session !== session && h("a", { href: chatLink(ask.session) }, t("From a subagent"));
  const line = (label, submit) => {
    const onkeydown = (event) => event.key === "Enter" && !composing(event) && event.target.value.trim() && submit();
    return h("input", { "aria-label": label, placeholder: label, autocomplete: "off", onkeydown });
  };
  const card = (title, ...content) =>
    h(
      "section.ask",
      { role: "group", "aria-label": title, tabindex: -1 },
      h("header", icon("shield"), h("strong", title), child),
      content,
    );

  if (ask.type === "question") {
    const send = () => answer({ text: input.value });
    const input = line(t("Your answer"), send);
    const options = ask.options.map((text) => button(text, () => answer({ text })));
    return card(
      t("Question"),
      h("p", ask.text),
      options.length > 0 && h(".buttons", options),
      h(".buttons", input, button(t("Answer"), send, ".primary")),
    );
  }
  const allow = (outcome) => () => answer({ outcome });
  const refuse = () => answer({ outcome: "refused", text: why.value });
  const why = line(t("Or say what to do instead"), refuse);
  const subject = {
    command,
    diff: (text) => diff(text, { names: true }),
    text: (text) => h("pre.output", visible(text)),
  };
  return card(
    t("{tool} needs your approval", ask),
    h("p", visible(ask.reason)),
    h(".shown", subject[ask.kind](ask.subject)),
    h(
      ".buttons",
      button(t("Allow once"), allow("once"), ".primary"),
      button(t("Allow for this session"), allow("session")),
      button(t("Refuse"), refuse),
      why,
    ),
    h("small", t("For this session, that covers: {key}", { key: visible(ask.key) })),
  );
}
