// The tracks, on one time axis and under one cursor.

import { arrange, h, keyedParts } from "../dom.js";
import { renewPicked, spanKey } from "../spans.js";
import { isDark } from "../theme.js";
import { createAxis } from "./axis.js";
import { Frame } from "./canvas.js";
import { createOverview } from "./overview.js";
import { listenToPointer } from "./pointer.js";
import { createToolbar } from "./toolbar.js";
import { TrackList } from "./tracks.js";

/** @import { App } from "../app.js" */
/** @import { Range, View } from "../view.js" */
/** @import { Entry, Reading, Track } from "./tracks.js" */

/** Long enough to hold a reading of the slowest tracks. */
const LATEST_S = 2;

/** @param {View} view @returns {Reading} */
function readingOf(view) {
  if (view.cursor !== null) return view.cursor;
  const { to } = view.bounds;
  return view.live && view.following
    ? { from: to - LATEST_S, to }
    : { from: view.from, to: view.to };
}

/**
 * @param {HTMLElement} element
 * @param {Frame} frame
 * @param {Range | null} range
 */
function place(element, frame, range) {
  element.hidden = !range || range.to < frame.from || range.from > frame.to;
  if (!range) return;
  const [left, right] = [
    Math.max(frame.x(range.from), -2),
    Math.min(frame.x(range.to), frame.width + 2),
  ];
  element.style.left = `${left}px`;
  element.style.width = `${Math.max(right - left, 1)}px`;
}

/** @param {App} app */
export function createTimeline(app) {
  const { view } = app;
  const list = new TrackList(app);
  const toolbar = createToolbar(app, list);
  const overview = createOverview(app);
  const axis = createAxis();
  const rows = h("div");
  const [selection, picked, cursor] = ["selection", "picked", "cursor"].map((name) =>
    h("div", { class: name }),
  );
  const label =
    "Timeline. Arrows pan, plus and minus zoom, N and P pick an inference, and ? lists all keys.";
  const surface = h(
    "div",
    { class: "tracks", tabindex: 0, role: "group", "aria-label": label },
    axis.element,
    rows,
    h("div", { class: "overlay" }, selection, picked, cursor),
  );
  const element = h("div", { class: "timeline card" }, toolbar.element, overview.element, surface);

  const tracksFor = keyedParts(
    (/** @type {Entry} */ { key }) => key,
    ({ create }) => create(),
  );
  /** @type {Track[]} */
  let tracks = [];
  let frame = new Frame(view, 1);
  let drawn = { store: app.store, key: "" };

  const trackUnder = (/** @type {MouseEvent} */ { target }) =>
    tracks.find(({ element }) => element.contains(/** @type {Node} */ (target)));
  const keepCursorUnderPointer = listenToPointer(
    surface,
    axis.body,
    view,
    (event) => trackUnder(event)?.spanUnder?.(frame, event) ?? null,
    (event) => trackUnder(event)?.tipUnder?.(frame, event) ?? null,
  );
  new ResizeObserver(() => app.repaint()).observe(axis.body);

  function draw() {
    const entries = list.entries();
    tracks = tracksFor(entries);
    arrange(
      rows,
      tracks.map((track) => track.element),
    );
    tracks.forEach((track, i) => {
      track.spec = entries[i].spec;
      track.draw(frame);
    });
    axis.draw(frame);
    overview.draw(frame);
    Object.assign(element.dataset, { from: view.from, to: view.to });
  }

  function paint() {
    const { store } = app;
    renewPicked(app);
    keepCursorUnderPointer();
    frame = new Frame(view, axis.body.clientWidth);
    const looks = [frame.from, frame.to, frame.width, devicePixelRatio, isDark()];
    const key = [
      ...looks,
      store.revision,
      list.revision,
      view.picked && spanKey(view.picked),
    ].join();
    if (key !== drawn.key || store !== drawn.store) draw();
    drawn = { store, key };

    const reading = readingOf(view);
    for (const track of tracks) track.read?.(reading);
    axis.showReading(frame, view);
    place(cursor, frame, view.cursor === null ? null : { from: view.cursor, to: view.cursor });
    place(selection, frame, view.selection);
    place(picked, frame, view.picked && view.marked);
    toolbar.paint();
  }
  return { element, paint };
}
