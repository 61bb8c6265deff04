// English and Chinese. An English sentence is its own key in zh.js.

export const language = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");
const table = language === "zh" ? (await import("./zh.js")).default : {};
document.documentElement.lang = language === "zh" ? "zh-CN" : "en";

export function t(text, facts = {}) {
  return (Object.hasOwn(table, text) ? table[text] : text).replace(/\{(\w+)\}/g, (_, name) => {
    const fact = facts[name] ?? "";
    return typeof fact === "number" ? fact.toLocaleString(language, { maximumFractionDigits: 1 }) : fact;
  });
}

// The server words notices and errors in English. An error's own words stay too, since they name the provider.

const gist = (code) => table[`error:${code}`];

export const explain = ({ code, message }) => (gist(code) ? `${gist(code)}（${message}）` : message);

export function say({ kind, text, facts }) {
  if (!table[`notice:${kind}`]) return text;
  return t(`notice:${kind}`, { ...facts, message: gist(facts.code) ?? facts.message });
}

/** The server's words for an error that `say` has translated. */
export const untranslated = ({ facts }) => gist(facts.code) && facts.message;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const count = (number) => compact.format(number);
export const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);
export const tokensIn = (usage) => usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
export const tokens = (usage) =>
  t("{read} in, {written} out", { read: count(tokensIn(usage)), written: count(usage.output_tokens) });

/** A session's cost, or the part of it that is known; else null. */
export function spent({ cost, at_least }) {
  if (cost != null) return dollars(cost);
  return at_least >= 0.0001 ? t("at least {cost}", { cost: dollars(at_least) }) : null;
}

function dollars(cost) {
  if (cost > 0 && cost < 0.0001) return "<$0.0001";
  return `$${cost.toFixed(cost > 0 && cost < 1 ? 4 : 2)}`;
}

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  const seconds = Math.round(ms / 1000);
  return seconds < 60 ? `${(ms / 1000).toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function day(time) {
  const days = Math.round((new Date().setHours(0, 0, 0, 0) - new Date(time).setHours(0, 0, 0, 0)) / 864e5);
  return days < 1 ? t("Today") : days < 2 ? t("Yesterday") : days < 8 ? t("Past week") : t("Earlier");
}
