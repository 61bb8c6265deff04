// The message box, with its images. What is typed is kept until the server has taken it.

import { hear } from "./api.js";
import { completion } from "./completion.js";
import { composing, h, icon, iconButton, put } from "./dom.js";
import { t } from "./words.js";

const TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGES = 20;
const MAX_MIB = 20;
const attached = new Map();

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve(reader.result.split(",")[1]),
      onerror: () => reject(reader.error),
    });
    reader.readAsDataURL(file);
  });
}

export function composer({ session, signal, controls, send, stop, commands }) {
  const slot = `draft:${session ?? ""}`;
  let [images, busy, sending] = [attached.get(slot) ?? [], false, false];
  const input = h(
    "textarea",
    { rows: 1, "aria-label": t("Message"), onkeydown, oninput: update, onpaste },
    sessionStorage.getItem(slot),
  );
  const choices = completion(input, commands);
  const [previews, problem] = [h(".pictures"), h("p.problem", { role: "alert" })];
  const chooser = h("input", {
    type: "file",
    accept: TYPES.join(),
    multiple: true,
    hidden: true,
    "aria-label": t("Image files"),
  });
  chooser.addEventListener("change", () => (attach([...chooser.files]), (chooser.value = "")));
  const go = h("button.primary.round", { type: "button", onclick: () => submit() }, icon("up"));
  const halt = h(
    "button.round.halt",
    { type: "button", "aria-label": t("Stop"), title: `${t("Stop")} (Esc)`, onclick: stop },
    icon("stop"),
  );
  const bar = h(
    ".bar",
    iconButton("image", t("Attach an image"), () => chooser.click()),
    h(".pickers", controls),
    halt,
    go,
  );
  const element = h(".composer", choices.element, previews, input, problem, bar, chooser);

  function update() {
    const empty = !input.value.trim() && !images.length;
    input.placeholder = busy ? t("Steer the running turn…") : t("Ask anything, or type / for commands");
    go.ariaLabel = go.title = busy ? t("Steer") : t("Send");
    [go.disabled, go.hidden, halt.hidden] = [empty || sending, busy && empty, !busy];
    try {
      sessionStorage.setItem(slot, input.value);
    } catch {
      sessionStorage.removeItem(slot); // It is larger than the browser keeps.
    }
  }

  function setImages(now) {
    for (const image of images) if (!now.includes(image)) URL.revokeObjectURL(image.url);
    attached.set(slot, (images = now));
    const remove = (image) =>
      iconButton("close", t("Remove image"), () => setImages(images.filter((other) => other !== image)));
    put(
      previews,
      images.map((image) => h("span", h("img", { src: image.url, alt: image.file.name }), remove(image))),
    );
    update();
  }

  function attach(files) {
    const all = [...images.map((image) => image.file), ...files];
    const odd = files.find((file) => !TYPES.includes(file.type));
    const over = all.length > MAX_IMAGES || all.reduce((sum, file) => sum + file.size, 0) > MAX_MIB << 20;
    if (odd) problem.textContent = t("{name} is not a PNG, JPEG, GIF or WebP image.", { name: odd.name });
    else if (over)
      problem.textContent = t("A message holds up to {count} images, of {size} MiB in all.", {
        count: MAX_IMAGES,
        size: MAX_MIB,
      });
    else (put(problem), setImages([...images, ...files.map((file) => ({ file, url: URL.createObjectURL(file) }))]));
  }

  function onpaste(event) {
    const { files, types } = event.clipboardData;
    // Office programs put a picture of the text beside the text.
    if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    attach([...files]);
  }

  /** What is still in the box goes along to the session that the page turns to. */
  function handOver(other) {
    if (input.value) sessionStorage.setItem(other, input.value);
    attached.set(other, [...(attached.get(other) ?? []), ...images]);
    [input.value, images] = ["", []];
    setImages([]);
  }

  async function submit(queue = false) {
    const [text, sent] = [input.value, images];
    if (sending || (!text.trim() && !sent.length)) return;
    [sending, input.value] = [true, ""];
    choices.close();
    put(problem);
    update();
    try {
      const encoded = await Promise.all(sent.map((image) => base64(image.file)));
      const { next, tookImages } = await send({ text, queue, images: encoded });
      if (tookImages) setImages(images.filter((image) => !sent.includes(image)));
      if (next !== session) handOver(`draft:${next}`);
    } catch (error) {
      input.value = text + input.value;
      problem.textContent = error.message;
    }
    sending = false;
    update();
  }

  function onkeydown(event) {
    if (composing(event)) return;
    if (choices.key(event)) return event.preventDefault();
    if (event.key === "Escape" && busy) stop();
    // A phone's keyboard has no Shift+Enter, so there Enter is a new line.
    if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit(event.altKey);
  }

  const onFiles = (act) => (event) =>
    event.dataTransfer.types.includes("Files") && (event.preventDefault(), act?.(event));
  addEventListener("dragover", onFiles(), { signal });
  addEventListener(
    "drop",
    onFiles((event) => attach([...event.dataTransfer.files])),
    { signal },
  );
  hear(
    "compose",
    (text) => ((input.value = [text, input.value].filter(Boolean).join("\n\n")), update(), input.focus()),
    signal,
  );
  setImages(images);
  return {
    element,
    focus: () => (input.focus(), input.setSelectionRange(input.value.length, input.value.length)),
    setBusy: (now) => ((busy = now), update()),
  };
}
