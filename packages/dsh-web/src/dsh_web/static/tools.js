// A tool call with its command, its diff and its output.

import { chatLink } from "./actions.js";
import { sessionPath } from "./api.js";
import { button, fold, h, icon, visible } from "./dom.js";
import { copyButton } from "./overlays.js";
import { say, t } from "./words.js";

const FIRST_LINES = 400;
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))/g;

export function pictures(session, digests) {
  const picture = (src) =>
    h("a", { href: src, target: "_blank" }, h("img", { src, alt: t("Attached image"), loading: "lazy" }));
  return (
    digests.length > 0 &&
    h(
      ".pictures",
      digests.map((digest) => picture(`/api${sessionPath(session)}/images/${digest}`)),
    )
  );
}

export function diff(text, { names = false } = {}) {
  let [old, now, inHunk] = [0, 0, false];
  const lines = text.replace(/\n$/, "").split("\n");
  function row(line) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [old, now, inHunk] = [+hunk[1], +hunk[2], true];
    if (!inHunk && !names && /^(---|\+\+\+) /.test(line)) return null;
    const kind = hunk || !inHunk || line[0] === "\\" ? "hunk" : ({ "+": "added", "-": "removed" }[line[0]] ?? "same");
    const number = kind === "hunk" ? null : kind === "removed" ? old++ : ((old += kind === "same"), now++);
    return h(`.${kind}`, { "data-line": number }, visible(line.replace(/\r$/, "")) || " ");
  }
  const showRest = () => {
    rest.remove();
    for (const line of lines.slice(FIRST_LINES)) element.append(row(line) ?? "");
  };
  const rest =
    lines.length > FIRST_LINES && button(t("Show all {count} lines", { count: lines.length }), showRest, ".quiet");
  const element = h(".diff", { tabindex: 0 }, lines.slice(0, FIRST_LINES).map(row), rest);
  return element;
}

export const command = (text) =>
  h(
    ".command",
    h("pre", visible(text)),
    copyButton(() => text, t("Copy command")),
  );

function outcome(result) {
  if (!result) return h("span.spinner", { role: "img", "aria-label": t("Running") });
  if (result.status === "refused") return t("Refused");
  if (result.status === "interrupted") return t("Interrupted");
  if (result.status === "failed")
    return result.exit_code ? t("Exit code {code}", { code: `${result.exit_code}` }) : t("Failed");
  if (result.diff != null) return [h("span.plus", `+${result.added}`), h("span.minus", `−${result.removed}`)];
  return result.lines > 1 ? t("{count} lines", { count: result.lines }) : icon("check");
}

export function toolCall({ call, result, approval, subagent }, session, open) {
  const allowed = {
    once: t("Allowed once"),
    session: t("Allowed for this session"),
    remembered: t("Allowed for this session"),
  }[approval];
  const summary = [
    icon(call.kind),
    h("span.name", call.tool),
    h("span.subject", visible((call.subject || call.detail).slice(0, 300))),
    allowed && h("span.allowed", { title: allowed, role: "img", "aria-label": allowed }, icon("shield")),
    h("span.outcome", outcome(result)),
  ];
  const long = call.subject.length > 60 || call.subject.includes("\n");
  const body = () => [
    call.tool === "bash" ? command(call.subject) : long && h("pre.output", visible(call.subject)),
    call.detail && h("p.detail", visible(call.detail)),
    result?.diff
      ? diff(result.diff)
      : result?.output && h("pre.output", { tabindex: 0 }, result.output.replace(ESCAPES, "")),
    result && pictures(session, result.images),
  ];
  const telling = Boolean(result?.diff) || result?.status === "failed";
  return h(
    `.tool.${result?.status ?? "running"}`,
    fold("", summary, body, open ?? telling),
    subagent &&
      h(
        ".subagent",
        h("span", visible(say(subagent))),
        h("a", { href: chatLink(subagent.facts.session) }, t("Open its session")),
      ),
  );
}
