// What every part of the page shares: the data, the view of it, and when to paint.

import { onThemeChange } from "./theme.js";
import { View } from "./view.js";

/** @import { Source } from "../data/index.js" */
/** @import { Range } from "./view.js" */

export class App {
  view = new View(() => this.repaint());
  /** The key of the page that shows. */
  page = location.hash.slice(1) || "profiling";
  /** @type {Set<() => void>} */
  #painters = new Set();
  #isPaintDue = false;
  /** @type {string | null} */
  #recording = null;

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    source.subscribe(() => this.#takeData());
    onThemeChange(() => this.repaint());
    addEventListener("hashchange", () => this.showPage(location.hash.slice(1) || "profiling"));
  }

  get store() {
    return this.source.store;
  }

  get status() {
    return this.source.status;
  }

  get hasRecording() {
    return this.store.about !== null;
  }

  /** Calls `painter` before each frame in which anything changed. @param {() => void} painter */
  onPaint(painter) {
    this.#painters.add(painter);
    this.repaint();
  }

  repaint() {
    if (this.#isPaintDue) return;
    this.#isPaintDue = true;
    requestAnimationFrame(() => {
      this.#isPaintDue = false;
      for (const painter of this.#painters) painter();
    });
  }

  /** @param {string} key */
  showPage(key) {
    this.page = key;
    history.replaceState(null, "", `#${key}`);
    this.repaint();
  }

  /** Goes to the profiling page, with that range selected. @param {Range} range */
  showRange(range) {
    this.view.select(range.from, range.to);
    this.view.frame(range, 0.5);
    this.showPage("profiling");
  }

  #takeData() {
    const { source, store, view } = this;
    const isLive = source.status?.state === "recording" && !store.isFinished;
    if (source.recording !== this.#recording) view.reset();
    this.#recording = source.recording;
    view.track({ from: store.start, to: store.end }, isLive);
    this.repaint();
  }
}
