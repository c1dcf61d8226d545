// The panel beside the timeline: the picked span, or else the selection, or else what is in view.

import { h, refill, setText } from "../dom.js";
import { formatMoment } from "../format.js";
import { pickNeighbour, spanName, spanTitle } from "../spans.js";
import { iconButton } from "../widgets.js";
import { createExplainer } from "./explanation.js";
import { rangeDetails } from "./range_details.js";
import { markDetails, responseDetails, spanDetails } from "./span_details.js";

/** @import { App } from "../app.js" */

/** @param {App} app */
export function createInspector(app) {
  const { view } = app;
  const title = h("h2");
  const subtitle = h("p", { class: "muted clipped" });
  const steps = [
    iconButton("left", "Previous span", () => pickNeighbour(app, -1)),
    iconButton("right", "Next span", () => pickNeighbour(app, 1)),
  ];
  const actions = [
    iconButton("fit", "Zoom to it", () => view.marked && view.frame(view.marked)),
    iconButton("close", "Clear", () => view.dismiss()),
  ];
  const spoken = h("p", { class: "spoken", role: "status" });
  const head = h(
    "div",
    {},
    h("div", { class: "inspector-head" }, title, ...steps, ...actions),
    subtitle,
  );
  const body = h("div", { class: "stack" });

  const explain = createExplainer(app, paint);

  function paint() {
    const { picked, selection } = view;
    for (const button of steps) button.hidden = !picked;
    for (const button of actions) button.hidden = !view.marked;
    if (picked) {
      setText(title, spanTitle(picked));
      setText(subtitle, spanName(picked));
      setText(spoken, `${spanTitle(picked)} at ${formatMoment(picked.start)}`);
      refill(
        body,
        ...("session" in picked
          ? spanDetails(app.store, picked, explain(picked))
          : (picked.kind === "user" ? markDetails : responseDetails)(app.store, picked)),
      );
      return;
    }
    const { from, to } = selection ?? { from: view.from, to: Math.min(view.to, view.bounds.to) };
    const resolution = Math.min((to - from) / 100, 0.1);
    setText(title, selection ? "Selection" : "In view");
    setText(subtitle, `${formatMoment(from, resolution)} to ${formatMoment(to, resolution)}`);
    setText(spoken, "");
    const hint =
      !selection &&
      h(
        "p",
        { class: "footnote" },
        "Drag across the plots to measure a range. Click an inference to see what it cost.",
      );
    refill(body, hint, ...rangeDetails(app.store, { from, to }));
  }

  const element = h(
    "aside",
    { class: "inspector card padded stack", "aria-label": "Details" },
    head,
    body,
    spoken,
  );
  return { element, paint };
}
