// The drop-downs for the model, its effort and the sandbox mode.

import { get, hear } from "./api.js";
import { h, icon, put } from "./dom.js";
import { t } from "./words.js";

let offered = null;
let known = new Map();
hear("plugins", () => ((offered = null), (known = new Map())));

export function offeredModels() {
  offered ??= get("/models").catch((error) => ((offered = null), Promise.reject(error)));
  return offered;
}

function modelInfo(model) {
  if (!known.has(model))
    known.set(
      model,
      get(`/models/${encodeURIComponent(model)}`).catch(() => (known.delete(model), { efforts: [] })),
    );
  return known.get(model);
}

const modes = () => ({
  "read-only": t("Read only"),
  "workspace-write": t("Workspace write"),
  "danger-full-access": t("Full access"),
});
const option = (value, label, title) => h("option", { value, title }, label);

/** `choose` gets what the user changes; `show` takes what is in force. */
export function pickers(choose, signal) {
  let [now, groups, drawn] = [{}, [], ""];
  const picker = (name, label, picture) => {
    const select = h("select", { "aria-label": label, title: label, onchange: () => choose({ [name]: select.value }) });
    return [select, h(`.picker.${name}`, { hidden: name !== "model" }, icon(picture), select)];
  };
  const [model, modelBox] = picker("model", t("Model"), "model");
  const [effort, effortBox] = picker("effort", t("Reasoning effort"), "gauge");
  const [sandbox, sandboxBox] = picker("sandbox", t("Sandbox mode"), "shield");
  put(
    sandbox,
    Object.entries(modes()).map(([mode, label]) => option(mode, label)),
  );

  async function draw() {
    const listed = groups.some((group) => group.models.some(({ id }) => id === now.model));
    const short = (id) => id.slice(id.indexOf("/") + 1);
    const state = JSON.stringify([groups, listed || now.model]);
    if (state !== drawn) {
      drawn = state;
      put(
        model,
        !listed && h("option", { value: now.model ?? "", disabled: !now.model }, now.model ?? t("Choose a model")),
        groups.map((group) =>
          h(
            "optgroup",
            { label: group.name || group.provider },
            group.models.map(({ id, about }) => option(id, short(id), about)),
          ),
        ),
      );
    }
    model.value = now.model ?? "";
    sandboxBox.hidden = !now.sandbox;
    sandboxBox.dataset.mode = sandbox.value = now.sandbox ?? "";
    const asked = now.model;
    const { efforts } = asked ? await modelInfo(asked) : { efforts: [] };
    if (asked !== now.model) return;
    effortBox.hidden = !efforts.length;
    if (effort.dataset.efforts !== `${efforts}`)
      put(
        effort,
        option("default", t("Default effort")),
        efforts.map((name) => option(name, name)),
      );
    effort.dataset.efforts = efforts;
    effort.value = now.effort ?? "default";
  }

  async function load() {
    groups = await offeredModels().catch(() => groups);
    draw();
  }
  hear("plugins", load, signal);
  load();
  return {
    elements: [modelBox, effortBox, sandboxBox],
    focus: () => model.focus(),
    show: (choices) => ((now = choices), draw()),
  };
}
