// The profiling page while there is no recording to show.

import { h, setText } from "./dom.js";
import { createStartForm } from "./start_form.js";

/** @import { App } from "./app.js" */

/** @param {App} app @returns {[string, string]} */
function wordsFor({ status }) {
  if (!status) return ["Loading…", "Reading the recording."];
  if (status.state === "waiting")
    return [
      "Waiting for a session",
      "Start your program now. Recording begins when it loads a model.",
    ];
  if (status.state === "recording") return ["Starting…", "The first samples are on their way."];
  if (!status.can_control) return ["Nothing was recorded", "This recording holds no data."];
  return ["Start profiling", "See what each inference costs, and what the machine does meanwhile."];
}

/** @param {App} app */
export function createWelcome(app) {
  const [title, text] = [h("h2"), h("p", { class: "muted" })];
  const form = createStartForm(app);
  const element = h(
    "section",
    { class: "welcome card stack" },
    h("div", { class: "stack tight" }, title, text),
    form.element,
  );
  let wasOpen = false;

  /** @param {boolean} isShown */
  function paint(isShown) {
    const { status } = app;
    const [heading, words] = wordsFor(app);
    setText(title, heading);
    setText(text, words);
    element.hidden = !isShown;
    form.element.hidden =
      !status?.can_control || status.state === "waiting" || status.state === "recording";
    const isOpen = isShown && !form.element.hidden;
    if (isOpen && !wasOpen) form.open();
    wasOpen = isOpen;
  }
  return { element, paint };
}
