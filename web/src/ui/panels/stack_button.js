// The button that has the collector sample stacks.

import { h, refill, setText } from "../dom.js";
import { button, failureNotice } from "../widgets.js";

/** @import { App } from "../app.js" */

const DURATIONS_S = [5, 30, 120];
const USUAL_S = 30;

/** @param {App} app */
export function createStackButton(app) {
  const options = DURATIONS_S.map((value) =>
    h("option", { value, selected: value === USUAL_S }, `for ${value} s`),
  );
  const duration = h("select", { class: "field", "aria-label": "Time to sample" }, ...options);
  const start = button("Sample stacks", sample, { icon: "record" });
  const progress = h("span", { class: "muted number", "data-testid": "sampling" });
  const element = h("div", { class: "row" }, progress, start, duration);
  const failure = h("div", { hidden: true });

  async function sample() {
    const error = await app.source.sampleStacks(Number(duration.value)).catch((error) => error);
    refill(failure, error ? failureNotice(error) : null);
    failure.hidden = !error;
  }

  function paint() {
    const { status, store, source } = app;
    const isSampling = status?.state === "recording" && status.stacks?.state === "sampling";
    const until = status?.stacks?.until_ns ?? null;
    const left = until === null ? null : Math.ceil(store.timeOfClock(until) - store.end);
    element.hidden = !isSampling && !(status?.can_sample_stacks && status.state === "recording");
    start.disabled = duration.disabled = isSampling || source.link !== "connected";
    progress.hidden = !isSampling;
    setText(progress, left !== null && left > 0 ? `Sampling, ${left} s left` : "Sampling");
    if (element.hidden) failure.hidden = true;
  }
  return { element, failure, paint };
}
