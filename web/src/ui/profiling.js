// The profiling page: the timeline, the inspector beside it, and the panels below.

import { h, refill } from "./dom.js";
import { formatCounted, formatDuration } from "./format.js";
import { listenForKeys } from "./keyboard.js";
import { createFindings } from "./panels/findings.js";
import { createInspector } from "./panels/inspector.js";
import { createModels } from "./panels/models.js";
import { createRecordingPanel } from "./panels/recording.js";
import { createStacks } from "./panels/stacks.js";
import { createTimeline } from "./timeline/timeline.js";
import { createWelcome } from "./welcome.js";
import { notice } from "./widgets.js";

/** @import { App } from "./app.js" */
/** @typedef {{element: HTMLElement, paint: () => void}} Panel */

/** The panels under the timeline, from the top. @type {((app: App) => Panel)[]} */
const PANELS = [createStacks, createModels, createRecordingPanel];

/** Panels go through every inference, and figures that change at each frame cannot be read. */
const AFTER_MOVE_MS = 150;
const AFTER_DATA_MS = 500;

/** @param {App} app */
function noticesOf({ store, status, hasRecording }) {
  // The welcome card says this much itself.
  if (!hasRecording && status?.state === "waiting" && !status.fix) return [];
  const { chunks, seconds, cutShort } = store.losses;
  const lost = `${formatCounted(chunks, "chunk")} could not be read, so about ${formatDuration(seconds)} are missing`;
  return [
    status?.message ? notice(status.fix ? "warning" : "info", status.message, status.fix) : null,
    chunks > 0 && notice("warning", `the recording is damaged: ${lost}`),
    cutShort && notice("warning", "the recording was cut short, so its last moments are missing"),
    store.dropped > 0 &&
      notice(
        "warning",
        `${formatCounted(store.dropped, "event")} could not be recorded, so counts may be too low`,
      ),
    store.outgrewLimits &&
      notice(
        "warning",
        "the recording is too large for a page, so its beginning is left out",
        "inferspy report covers all of it",
      ),
  ];
}

/**
 * Paints panels at once when a span is picked, and otherwise no more often than is useful.
 * @param {App} app
 * @param {Panel[]} panels
 */
function pacedPainter(app, panels) {
  let last = {
    time: -Infinity,
    store: app.store,
    revision: -1,
    picked: app.view.picked,
    place: "",
  };
  let timer = 0;
  return () => {
    const { store, view } = app;
    const shown = view.following ? view.wanted : [view.from, view.to];
    const place = JSON.stringify([view.selection, shown]);
    let wait;
    if (view.picked !== last.picked || store !== last.store) wait = 0;
    else if (place !== last.place) wait = AFTER_MOVE_MS;
    else if (store.revision !== last.revision) wait = AFTER_DATA_MS;
    else return;
    clearTimeout(timer);
    const time = performance.now();
    if (time < last.time + wait) {
      timer = window.setTimeout(() => app.repaint(), last.time + wait - time);
      return;
    }
    last = { time, store, revision: store.revision, picked: view.picked, place };
    for (const panel of panels) panel.paint();
  };
}

/**
 * @param {HTMLElement} element
 * @param {App} app
 */
export function mountProfiling(element, app) {
  const notices = h("div", { class: "notices stack tight" });
  const welcome = createWelcome(app);
  const findings = createFindings(app);
  const timeline = createTimeline(app);
  const inspector = createInspector(app);
  const panels = PANELS.map((create) => create(app));
  const below = h("div", { class: "panels stack" }, ...panels.map((panel) => panel.element));
  const page = h(
    "div",
    { class: "profiling", hidden: true },
    timeline.element,
    inspector.element,
    below,
  );
  element.append(notices, welcome.element, findings.element, page);
  listenForKeys(app, () => !element.hidden && !page.hidden);

  const paintPanels = pacedPainter(app, [inspector, ...panels]);
  app.onPaint(() => {
    const isLost = app.source.link === "failed";
    welcome.paint(!element.hidden && !app.hasRecording && !isLost);
    page.hidden = !app.hasRecording;
    if (element.hidden) return;
    refill(notices, ...noticesOf(app));
    findings.paint();
    if (page.hidden) return;
    timeline.paint();
    paintPanels();
  });
}
