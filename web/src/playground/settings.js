// The chat server, and what the next request asks of it.

import { ApiError } from "../data/index.js";
import { fill, h } from "../ui/dom.js";
import { button, facts, notice } from "../ui/widgets.js";

/** @import { Api } from "../data/api.js" */

/** @param {string} label @param {HTMLElement} field */
const labelled = (label, field) =>
  h("label", { class: "stack tight" }, h("span", { class: "muted" }, label), field);

/** @param {Api} api @param {() => void} onClear */
export function createSettings(api, onClear) {
  const choice = h("select", { class: "field" });
  // Some servers list nothing, or not the model that they would load.
  const typed = h("input", { class: "field", placeholder: "the model's name" });
  const model = h("div");
  const system = h("textarea", { class: "field", rows: 3, placeholder: "none" });
  const limit = h("input", { class: "field", type: "number", min: 1, value: 512 });
  const usage = h("input", { type: "checkbox", checked: true });
  const server = h("div", { class: "stack tight" });

  /** @param {string[]} names */
  function offer(names) {
    const before = choice.value;
    fill(
      choice,
      ...names.map((name) => h("option", { value: name, selected: name === before }, name)),
    );
    fill(model, labelled("Model", names.length ? choice : typed));
  }

  async function look() {
    try {
      const found = await api.json("chat/models");
      offer(found.models);
      fill(
        server,
        facts(
          ["Server", found.endpoint],
          found.pid && ["Process", `${found.process ?? ""} (pid ${found.pid})`],
        ),
        found.why && notice("warning", found.why, found.fix),
      );
    } catch (cause) {
      if (!(cause instanceof ApiError)) throw cause;
      offer([]);
      fill(server, notice("error", cause.message, cause.fix), button("Try again", look));
    }
  }

  const element = h(
    "aside",
    { class: "card padded stack", "aria-label": "Chat settings" },
    server,
    model,
    labelled("System prompt", system),
    labelled("Most tokens in a response", limit),
    h("label", { class: "row" }, usage, "Show resource usage"),
    button("New chat", onClear),
  );

  /** Null if the user has something to mend, and has been told. */
  function read() {
    typed.required = typed.isConnected;
    if (!model.firstChild || !typed.reportValidity() || !limit.reportValidity()) return null;
    return {
      model: typed.isConnected ? typed.value : choice.value,
      system: system.value.trim(),
      max_tokens: limit.value ? limit.valueAsNumber : undefined,
      usage: usage.checked,
    };
  }

  return { element, look, read };
}
