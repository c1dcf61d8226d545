// Decides which tracks the timeline has, from the top.

import { seriesColor } from "../colors.js";
import { formatCount, providerNames } from "../format.js";
import { LaneTrack } from "./lane_track.js";
import { markAt, markBlocks, marksByName } from "./marked.js";
import { OperatorTrack } from "./operator_track.js";
import { PlotTrack } from "./plot_track.js";
import { samplingRatePlot } from "./sampling_rate.js";
import { HeadingTrack, MissingTrack } from "./text_tracks.js";

/** @import { Mark, Resource, Series, Session, Span } from "../../data/index.js" */
/** @import { App } from "../app.js" */
/** @import { Range } from "../view.js" */
/** @import { Frame } from "./canvas.js" */
/** @import { Tip } from "./pointer.js" */

/** What a legend shows: the value at a time, or the mean of a range. @typedef {number | Range} Reading */

/**
 * @typedef {object} Track
 * @property {HTMLElement} element
 * @property {unknown} spec what it shows; replaced before each `draw`
 * @property {(frame: Frame) => void} draw
 * @property {(reading: Reading) => void} [read]
 * @property {(frame: Frame, pointer: MouseEvent) => Span | Mark | null} [spanUnder]
 * @property {(frame: Frame, pointer: MouseEvent) => Tip | null} [tipUnder] in place of the span's
 * @property {() => void} [destroy]
 */

/** @typedef {{key: string, spec: unknown, create: () => Track}} Entry */

/** The plots that can be turned on and off, by key. */
export const OPTIONAL_PLOTS = {
  latency: "Latency",
  io: "I/O",
  power: "Power",
  cores: "Cores",
  threads: "Threads",
};

const GROUP_SIZE = 16;
const LATENCY_PLOTS = 4;

/**
 * @template Spec
 * @param {new (spec: Spec) => Track} Kind
 * @param {string} key
 * @param {Spec} spec
 * @returns {Entry}
 */
const entry = (Kind, key, spec) => ({ key, spec, create: () => new Kind(spec) });

/**
 * @param {Series} series
 * @param {string} color
 */
function lineOf(series, color) {
  return {
    label: series.label,
    color,
    plot: series.plot.bind(series),
    valueAt: series.valueAt.bind(series),
  };
}

export class TrackList {
  /** Keys of OPTIONAL_PLOTS. */
  enabled = new Set(["latency"]);
  /** Goes up when the user asks for other tracks. */
  revision = 0;
  /** How many tracks a group shows. @type {Record<string, number>} */
  #limits = {};
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  /** @param {string} key */
  toggle(key) {
    if (!this.enabled.delete(key)) this.enabled.add(key);
    this.#changed();
  }

  /** @returns {Entry[]} */
  entries() {
    const { resources } = this.#app.store;
    const isGroup = (/** @type {Resource} */ { key }) => key === "cores" || key === "threads";
    const wanted = resources.filter(({ key, unavailable }) => {
      if (key === "device-memory") return !unavailable;
      if (key === "temperature") return !unavailable && this.enabled.has("power");
      return !(key in OPTIONAL_PLOTS) || this.enabled.has(key);
    });
    return [
      ...wanted.filter((resource) => !isGroup(resource)).map((resource) => this.#plot(resource)),
      ...this.#sessions(),
      ...this.#responses(),
      ...this.#marked(),
      ...this.#latency(),
      ...this.#samplingRate(),
      ...wanted.filter(isGroup).flatMap((resource) => this.#group(resource)),
    ];
  }

  #changed() {
    this.revision++;
    this.#app.repaint();
  }

  /** @param {Resource} resource */
  #plot(resource) {
    const { key, title, note, unit, series, unavailable } = resource;
    if (unavailable) return entry(MissingTrack, `no ${key}`, { title, ...unavailable });
    const lines = series.map((one, i) => lineOf(one, seriesColor(resource, i)));
    return entry(PlotTrack, key, { title, note, unit, lines });
  }

  /** @param {string} title */
  #limit(title) {
    return this.#limits[title] ?? GROUP_SIZE;
  }

  /**
   * @param {string} title
   * @param {number} count of all that could be shown
   * @param {string} note
   * @param {[string, string][]} key
   */
  #heading(title, count, note, key = []) {
    const limit = this.#limit(title);
    const hasMore = count > limit;
    const showMore = () => {
      this.#limits[title] = 2 * limit;
      this.#changed();
    };
    if (hasMore) note = `${limit} of ${formatCount(count)} shown. ${note}`;
    return entry(HeadingTrack, title, { title, key, note, hasMore, showMore });
  }

  /** A small track for each core or thread. @param {Resource} resource */
  #group(resource) {
    const { key, title, unit, series, unavailable } = resource;
    if (unavailable) return [this.#plot(resource)];
    // Threads come busiest first, an order that would not hold still.
    const shown = series.slice(0, this.#limit(title)).sort((a, b) => a.id - b.id);
    const tracks = shown.map((one) => {
      const lines = [lineOf(one, seriesColor(resource, 0))];
      return entry(PlotTrack, `${key} ${one.id}`, {
        title: one.label,
        unit,
        lines,
        style: "compact",
      });
    });
    return [this.#heading(title, series.length, "Each from 0 to 100% of a core"), ...tracks];
  }

  #sessions() {
    const { store, view } = this.#app;
    const title = "Sessions";
    let { sessions } = store;
    if (!sessions.length) {
      if (store.marks.some(({ kind }) => kind === "chat_response")) return [];
      const told = store.unavailable.find(({ what }) => /sessions|inferences|ONNX/.test(what));
      const why = `no ONNX Runtime session ${view.live ? "has been seen yet" : "was seen"}`;
      return [entry(MissingTrack, "no sessions", { title, ...(told ?? { why, fix: "" }) })];
    }
    const isCrowded = sessions.length > this.#limit(title);
    if (isCrowded)
      sessions = sessions.filter(({ start, end }) => start <= view.to && end >= view.from);
    const heading = this.#heading(title, sessions.length, isCrowded ? "Only those in view" : "", [
      ["creation", "Creation"],
      ["inference", "Inference"],
      ["danger", "Failed or unfinished"],
    ]);
    // Many brief sessions must not crowd out the one that stays.
    const lasting = (/** @type {Session} */ { end }) => Number(end >= Math.min(view.to, store.end));
    const shown = sessions
      .toSorted((a, b) => lasting(b) - lasting(a))
      .filter((session, i) => i < this.#limit(title) || this.#pickedIn(session))
      .sort((a, b) => a.id - b.id);
    return [
      heading,
      ...shown.flatMap((session) => [this.#lane(session), ...this.#operators(session)]),
    ];
  }

  /** @param {Session} session */
  #operators(session) {
    const { id, operators } = session;
    return operators ? [entry(OperatorTrack, `operators ${id}`, { session, operators })] : [];
  }

  /** @param {Session} session */
  #pickedIn(session) {
    const { picked } = this.#app.view;
    return picked && "session" in picked && picked.session.id === session.id ? picked : null;
  }

  /** @param {Session} session */
  #lane(session) {
    const { store } = this.#app;
    const { model, providers, pid } = session.definition;
    const creation = session.lifecycle.find(({ kind }) => kind === "session_creation");
    return entry(LaneTrack, `session ${session.id}`, {
      title: model || "Unnamed model",
      note: [providerNames(providers)[0], `pid ${pid}`].filter(Boolean).join(" · "),
      noun: "inference",
      rows: session.rowCount,
      life: { start: creation?.start ?? session.start, end: Math.min(session.end, store.end) },
      blocks: ({ from, to, width }) => session.blocks(from, to, width),
      spanAt: (time, slack, row) => session.spanAt(time, slack, row),
      picked: this.#pickedIn(session),
    });
  }

  #responses() {
    const marks = this.#app.store.marks.filter(({ kind }) => kind === "chat_response");
    const { picked } = this.#app.view;
    if (!marks.length) return [];
    /** @param {number} from @param {number} to */
    const within = (from, to) => marks.filter(({ start, end }) => start <= to && end >= from);
    return [
      entry(LaneTrack, "responses", {
        title: "Chat responses",
        note: marks[marks.length - 1].name,
        noun: "response",
        rows: 1,
        life: null,
        blocks: ({ from, to }) =>
          within(from, to).map((mark) => ({ ...mark, row: 0, outcome: "ok", count: 1, busy: 1 })),
        spanAt: (time, slack) =>
          within(time, time)[0] ?? within(time - slack, time + slack)[0] ?? null,
        picked: picked?.kind === "chat_response" ? picked : null,
      }),
    ];
  }

  #samplingRate() {
    const spec = samplingRatePlot(this.#app.store);
    return spec ? [entry(PlotTrack, "sampling rate", spec)] : [];
  }

  #marked() {
    const { store, view } = this.#app;
    const { picked } = view;
    const title = "Marked spans";
    const names = [...marksByName(store.marks)];
    if (!names.length) return [];
    const lanes = names.slice(0, this.#limit(title)).map(([name, marks]) =>
      entry(LaneTrack, `marked ${name}`, {
        title: name,
        note: "",
        noun: "span",
        rows: 1,
        life: null,
        blocks: (frame) => markBlocks(marks, frame),
        spanAt: (time, slack) => markAt(marks, time, 0) ?? markAt(marks, time, slack),
        picked: picked && "name" in picked && picked.name === name ? picked : null,
      }),
    );
    return [this.#heading(title, names.length, ""), ...lanes];
  }

  #latency() {
    const models = this.#app.store.models.filter(({ sessions }) =>
      sessions.some(({ rows }) => rows.length),
    );
    if (!this.enabled.has("latency")) return [];
    return models.slice(0, LATENCY_PLOTS).map((model) => {
      /** @param {number} time @param {number} slack */
      const spanAt = (time, slack) =>
        model.sessions
          .flatMap((session) => session.spanAt(time, slack) ?? [])
          .filter(({ kind }) => kind === "inference")
          .sort((a, b) => b.latencyMs - a.latencyMs)[0] ?? null;
      return entry(PlotTrack, `latency ${model.key}`, {
        title: "Latency",
        note: model.name,
        unit: "ms",
        style: "bars",
        spanAt,
        lines: [
          {
            label: "Inference",
            color: "inference",
            plot: model.plot.bind(model),
            valueAt: (time, slack) => spanAt(time, slack)?.latencyMs ?? null,
          },
        ],
      });
    });
  }
}
