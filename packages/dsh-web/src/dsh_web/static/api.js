// The server's API, and the one stream by which this page keeps up.

import { explain, t } from "./words.js";

const bus = new EventTarget();
export const tell = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));
export const hear = (name, listener, signal) =>
  bus.addEventListener(name, (event) => listener(event.detail), { signal });

export async function request(method, path, body, signal) {
  const headers = { "x-dsh-proof": localStorage.getItem("proof") ?? "", "content-type": "application/json" };
  // The server refuses half of a surrogate pair, which a paste can leave behind.
  const whole = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  let response;
  try {
    response = await fetch(`/api${path}`, { method, headers, signal, body: body && JSON.stringify(body, whole) });
  } catch {
    throw Object.assign(new Error(t("The server does not answer. Is dsh web still running?")), { code: "OFFLINE" });
  }
  if (response.ok) return response;
  if (response.status === 401) tell("locked");
  const { error } = await response.json().catch(() => ({ error: { message: `HTTP ${response.status}` } }));
  throw Object.assign(new Error(explain(error)), { code: error.code, status: response.status });
}

export async function api(method, path, body) {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
}

export const get = (path) => api("GET", path);
export const sessionPath = (id) => `/sessions/${encodeURIComponent(id)}`;

/** Hand each frame to `show` until `signal` fires. A new connection begins with a whole frame. */
export async function follow(session, show, signal) {
  const path = session ? `/view?session=${encodeURIComponent(session)}` : "/view";
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const response = await request("GET", path, undefined, signal);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      tell("online", true);
      failures = 0;
      let rest = "";
      for (let read; !(read = await reader.read()).done && !signal.aborted;) {
        const lines = read.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop();
        for (const line of lines) if (line.startsWith("data: ")) show(JSON.parse(line.slice(6)));
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error.status && error.status < 502) return show({ error });
      if (failures) tell("online", false);
    }
    await new Promise((wake) => setTimeout(wake, Math.min(3000, 250 * 2 ** failures)));
  }
}
