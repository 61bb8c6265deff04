// The models page: keys and endpoints.

import { api, get, hear } from "./api.js";
import { button, h, icon, iconButton, put } from "./dom.js";
import { attempt, dialog, field } from "./overlays.js";
import { offeredModels } from "./pickers.js";
import { topBar } from "./sidebar.js";
import { explain, t } from "./words.js";

const SHOWN = 8;
const path = (id) => `/providers/${encodeURIComponent(id)}`;
const input = (name, props) => h("input", { name, autocomplete: "off", spellcheck: "false", ...props });

function use(model) {
  localStorage.setItem("model", model);
  location.hash = "#/";
}

export function modelsPage(signal) {
  let [providers, offered, drawn] = [[], [], ""];
  const [tests, expanded] = [new Map(), new Set()];
  const list = h("div");

  async function test(id) {
    tests.set(id, null);
    draw();
    tests.set(id, await api("POST", `${path(id)}/test`).catch(({ message }) => ({ models: [], error: { message } })));
    await refresh();
  }

  function saved(id) {
    // Echo only stood in for a real model.
    if (localStorage.getItem("model")?.startsWith("echo/")) localStorage.removeItem("model");
    attempt(test)(id);
  }

  function askForKey(provider) {
    const hint =
      provider.key_env &&
      t("It is stored on this machine as {variable}, and is never shown again.", { variable: provider.key_env });
    dialog(
      t("Key for {name}", provider),
      field(t("API key"), input("key", { type: "password", required: true }), hint),
      t("Save and test"),
      async (form) => {
        await api("PUT", `${path(provider.id)}/key`, form);
        saved(provider.id);
      },
    );
  }

  function askForEndpoint() {
    const fields = [
      field(
        t("Name"),
        input("name", { required: true, pattern: "[a-z0-9][a-z0-9_\\-]*", placeholder: "gateway" }),
        t("Lower-case letters, digits and hyphens. Its models are then name/model."),
      ),
      field(t("Base URL"), input("base_url", { type: "url", required: true, placeholder: "http://127.0.0.1:8000/v1" })),
      field(
        t("Protocol"),
        h(
          "select",
          { name: "api" },
          h("option", { value: "chat" }, "Chat Completions"),
          h("option", { value: "responses" }, "Responses"),
        ),
      ),
      field(
        t("API key"),
        input("key", { type: "password" }),
        t("Optional. It is sent to this address and to no other."),
      ),
      field(t("Model id"), input("model"), t("Optional. For a server that does not list its models.")),
    ];
    dialog(t("Add an endpoint"), fields, t("Save and test"), async ({ name, ...endpoint }) => {
      if (providers.some(({ id }) => id === name))
        throw new Error(t("There is a provider named {name} already.", { name }));
      await api("PUT", `/endpoints/${encodeURIComponent(name)}`, endpoint);
      saved(name);
    });
  }

  function forget(provider) {
    const [title, target] = provider.endpoint
      ? [t("Remove the endpoint {id} and its key?", provider), `/endpoints/${encodeURIComponent(provider.id)}`]
      : [t("Forget the key for {name}?", provider), `${path(provider.id)}/key`];
    dialog(
      title,
      null,
      t("Remove"),
      async () => (await api("DELETE", target), tests.delete(provider.id), refresh()),
      ".danger",
    );
  }

  const modelsOf = ({ id }) =>
    tests.get(id)?.models ?? offered.find((group) => group.provider === id)?.models.map((model) => model.id) ?? [];

  function row(provider) {
    const { id, endpoint, has_key, needs_key, key_env, key_source } = provider;
    const [tested, models, stored] = [tests.get(id), modelsOf(provider), key_source?.startsWith("the stored")];
    const key = stored
      ? t("Key stored")
      : has_key
        ? t("Key from {source}", { source: key_source ?? "config" })
        : needs_key
          ? key_env
          : t("Needs no key");
    const chip = (model) =>
      h(
        "button.chip",
        { "aria-label": t("Use {model}", { model }), title: t("Use {model}", { model }), onclick: () => use(model) },
        model.slice(id.length + 1),
      );
    const lacksKey = endpoint && !has_key && tested?.error?.code === "AUTH";
    const more = models.length > SHOWN && !expanded.has(id);
    return h(
      ".provider",
      { role: "group", "aria-label": id },
      h(
        ".line",
        h(".heading", h("h3", provider.name), h("small", [endpoint?.base_url, key].filter(Boolean).join(" · "))),
        tested === null && h("span.spinner", { role: "img", "aria-label": t("Running") }),
        tested && !tested.error && h("span.works", { role: "status" }, icon("check"), t("It works")),
        (key_env || endpoint) &&
          button(
            has_key ? t("Change key") : t("Add a key"),
            () => askForKey(provider),
            (needs_key && !has_key) || lacksKey ? "" : ".quiet",
          ),
        (has_key || !needs_key) &&
          button(
            t("Test"),
            attempt(() => test(id)),
          ),
        (endpoint || stored) && iconButton("trash", t("Remove"), () => forget(provider)),
      ),
      tested?.error &&
        h("p.problem", { role: "alert" }, lacksKey ? t("This server needs a key.") : explain(tested.error)),
      has_key &&
        key_source === key_env &&
        tests.has(id) &&
        h("p.hint", t("The variable {key_env} comes before any stored key.", provider)),
      models.length > 0 &&
        h(
          ".chips",
          (more ? models.slice(0, SHOWN) : models).map(chip),
          more && button(t("Show more"), () => (expanded.add(id), draw()), ".quiet"),
        ),
    );
  }

  function draw() {
    const groupOf = (provider) =>
      provider.has_key || provider.endpoint || modelsOf(provider).length ? 0 : provider.needs_key ? 1 : 2;
    const now = JSON.stringify([providers, providers.map(modelsOf), [...tests], [...expanded]]);
    if (now === drawn) return; // Or a button could be replaced in the middle of a click.
    drawn = now;
    const focused = list.contains(document.activeElement) && document.activeElement.closest(".provider")?.ariaLabel;
    const section = (title, group) => {
      const members = providers.filter((provider) => groupOf(provider) === group);
      return members.length > 0 && [h("h2", title), h(".card", members.map(row))];
    };
    put(list, [t("Set up"), t("Need a key"), t("Local servers, not running")].map(section));
    if (focused) list.querySelector(`[aria-label="${CSS.escape(focused)}"] button`)?.focus();
  }

  const refresh = attempt(async () => {
    providers = await get("/providers");
    if (offered.length) draw();
    offered = await offeredModels();
    draw();
  });
  hear("plugins", refresh, signal);
  put(list, h("span.spinner"));
  refresh();
  const add = h("button.primary", { onclick: askForEndpoint }, icon("plus"), t("Add an endpoint"));
  return {
    elements: [
      topBar(h(".heading", h("h1", t("Models"))), add),
      h(
        ".page",
        h(".narrow", h("p.hint", t("Choose a model to start a session with it. Keys stay on this machine.")), list),
      ),
    ],
    title: () => t("Models"),
  };
}
