// Where and how the recording was made, and what it could not measure.

import { h, refill, setText } from "../dom.js";
import { formatCounted, formatMoment } from "../format.js";
import { rateChanges } from "../timeline/sampling_rate.js";
import { reason, section } from "../widgets.js";

/** @import { Store } from "../../data/index.js" */
/** @import { App } from "../app.js" */

const CHANGES_SHOWN = 10;

/** @param {Store} store */
function howItEnded({ notes }) {
  const note = notes.findLast(({ kind }) => kind.startsWith("target"));
  if (!note) return "";
  /** @type {Record<string, string>} */
  const words = {
    target_exit: `exited with status ${note.value}`,
    target_signal: `killed by ${note.text || `signal ${note.value}`}`,
    target_running: "still running at the end",
  };
  return `, ${words[note.kind] ?? "ended"}`;
}

/** @param {(string | false)[][]} pairs those with no value are left out */
const list = (pairs) =>
  h(
    "dl",
    { class: "gaps" },
    ...pairs.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])),
  );

/** @param {App} app */
export function createRecordingPanel(app) {
  const gist = h("span", { class: "muted" });
  const body = h("div", { class: "stack" });

  function paint() {
    const { store } = app;
    const { about, unavailable, wallStartMs } = store;
    if (!about) return;
    const rate = about.hz > 0 && `${about.hz} samples a second`;
    const lacks =
      unavailable.length > 0 && `${formatCounted(unavailable.length, "thing")} not measured`;
    setText(gist, [rate, lacks].filter(Boolean).join(" · "));
    const machine = `${about.os} ${about.os_release}, ${about.architecture}`;
    const changes = rateChanges(store)
      .slice(-CHANGES_SHOWN)
      .map(({ time, value, text }) => [formatMoment(time), `To ${value} Hz, ${text}`]);
    refill(
      body,
      list([
        [
          "Program",
          about.target_pid > 0 &&
            `${store.processName(about.target_pid)} (${about.target_pid})${howItEnded(store)}`,
        ],
        ["Began", wallStartMs !== null && new Date(wallStartMs).toLocaleString()],
        [
          "Machine",
          about.cpu_count > 0 ? `${machine}, ${formatCounted(about.cpu_count, "CPU")}` : machine,
        ],
        [
          "Devices",
          store.devices.map(({ name, source }) => `${name}, through ${source}`).join("; "),
        ],
        ["Thread times", about.thread_source],
        ["Recorded by", `inferspy ${about.version}`],
      ]),
      changes.length > 0 && section("Changes of sampling rate", list(changes)),
      lacks &&
        section(
          "Not measured",
          list(unavailable.map(({ what, why, fix }) => [what, reason(why, fix)])),
        ),
    );
  }

  const summary = h("summary", {}, h("h2", {}, "About this recording"), gist);
  return { element: h("details", { class: "card padded" }, summary, body), paint };
}
