// What is worth changing, above everything else.

import { Findings } from "../../data/findings.js";
import { h, refill, setText } from "../dom.js";
import { formatCounted } from "../format.js";

/** @import { Finding } from "../../data/findings.js" */
/** @import { App } from "../app.js" */

/** @type {Map<string, string>} */
const TITLES = new Map([
  ["spin-waste", "Idle threads are spinning"],
  ["pool-contention", "Thread pools compete"],
  ["cpu-contention", "Runs wait for a CPU"],
  ["cpu-throttled", "The CPU quota runs out"],
  ["input-size", "Large inputs are slow"],
  ["cold-start", "The first run is slow"],
  ["session-churn", "Sessions are not reused"],
  ["memory-growth", "Memory is growing"],
  ["paging", "Runs wait for the disk"],
  ["cpu-fallback", "Work fell back to the CPU"],
  ["device-throttled", "The device is throttled"],
  ["failed-runs", "Inferences fail"],
]);

/** @param {Finding} finding */
function row({ id, cost_percent, cost_of, evidence, advice }) {
  const percent = cost_percent < 1 ? "Under 1" : cost_percent.toFixed(0);
  return h(
    "li",
    { class: "finding", "data-id": id },
    h(
      "div",
      {},
      h("h3", {}, TITLES.get(id) ?? id),
      h("p", { class: "muted" }, h("code", {}, id), ` · ${percent}% of ${cost_of}`),
    ),
    h("p", {}, evidence),
    h("p", { class: "advice" }, h("strong", {}, "Fix: "), advice),
  );
}

/** @param {App} app */
export function createFindings(app) {
  const findings = new Findings(app.source, () => app.repaint());
  const gist = h("span", { class: "muted" });
  const list = h("ol", {});
  const element = h(
    "details",
    { class: "findings card padded", "aria-label": "Findings", open: true, hidden: true },
    h("summary", {}, h("h2", {}, "Findings"), gist),
    list,
  );
  /** @type {Finding[] | null} */
  let shown = null;

  function paint() {
    findings.refresh();
    element.ariaBusy = `${!findings.areKnown}`;
    if (findings.items === shown) return;
    shown = findings.items;
    element.hidden = !shown.length;
    setText(gist, `${formatCounted(shown.length, "finding")} in the whole recording`);
    refill(list, ...shown.map(row));
  }

  return { element, paint };
}
