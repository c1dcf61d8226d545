// A prompt and its response, as they stand in the conversation.

import { fill, h, refill, setText } from "../ui/dom.js";
import { formatCount } from "../ui/format.js";
import { notice } from "../ui/widgets.js";
import { rangeOf, speedTiles, usageParts } from "./usage.js";

/** @import { App } from "../ui/app.js" */
/** @import { ChatResponse } from "./response.js" */

const SLOW_S = 5;

/** @param {ChatResponse} response @param {number} waitedS */
function remark(response, waitedS) {
  if (response.failure) return notice("error", response.failure.error, response.failure.fix);
  const say = (/** @type {string} */ text) => h("p", { class: "muted", role: "status" }, text);
  if (response.state === "waiting") {
    if (waitedS < SLOW_S) return say("Waiting for the first token…");
    return say(`No token after ${formatCount(waitedS)} s. The server may be loading the model.`);
  }
  if (response.wasStopped) return say("Stopped.");
  if (response.timing?.finish_reason === "length") return say("It reached the token limit.");
  return null;
}

/** @param {App} app @param {string} prompt @param {ChatResponse} response */
export function createTurn(app, prompt, response) {
  const askedAt = performance.now();
  const thought = h("p", { class: "said muted" });
  const thinking = h("details", { hidden: true }, h("summary", {}, "Reasoning"), thought);
  const answer = h("p", { class: "said answer" });
  const remarks = h("div", { class: "remarks" });
  const costs = h("div", { class: "costs stack", hidden: true });
  const element = h(
    "li",
    { class: "stack" },
    h("p", { class: "said prompt" }, prompt),
    h(
      "article",
      { class: "card padded stack tight", "aria-label": "Response" },
      h("h3", { class: "clipped" }, response.request.model),
      thinking,
      answer,
      remarks,
      costs,
    ),
  );

  /** Plots are drawn once, so that they stay when the recording has moved on. */
  let isDrawn = false;
  function paintCosts() {
    const { timing, usage } = response;
    if (!timing || (response.failure && !timing.tokens)) return;
    costs.hidden = false;
    const range = usage && rangeOf(app, timing, usage);
    if (isDrawn) {
      for (const jump of costs.querySelectorAll("button")) jump.hidden = !range;
      return;
    }
    const pending = response.state === "measuring" && h("p", { class: "muted" }, "Measuring…");
    const parts = usage ? usageParts(app, usage, range) : [pending];
    (range ? fill : refill)(costs, speedTiles(timing, usage), ...parts);
    isDrawn = range !== null;
  }

  function paint() {
    thinking.hidden = !response.reasoning;
    setText(thought, response.reasoning);
    setText(answer, response.text);
    refill(remarks, remark(response, (performance.now() - askedAt) / 1e3));
    paintCosts();
  }

  return { element, prompt, response, paint };
}
