// One recording in memory. It grows chunk by chunk, and answers for any range of its time.

import { Decoder } from "./format/decoder.js";
import { chunksOfFile } from "./format/file.js";
import { Model, modelKey } from "./model.js";
import { Operators } from "./operators.js";
import { listResources } from "./resources.js";
import { Series } from "./series.js";
import { Session } from "./session.js";
import { Stacks } from "./stacks.js";
import { NS_PER_MS, toNs, toSeconds } from "./time.js";
import { Track } from "./track.js";

/** @import { Consumer, ChunkTimes } from "./format/decoder.js" */
/** @import { Definition, DeviceDefinition, RecordingDefinition } from "./format/definitions.js" */
/** @import { OperatorBlock } from "./format/operators.js" */
/** @import { SpanBlock } from "./format/spans.js" */
/** @import { Resource } from "./resources.js" */
/** @import { Unit } from "./series.js" */

/**
 * A stretch of time that belongs to no session.
 * @typedef {object} Mark
 * @property {string} kind "chat_response" or "user"
 * @property {number} start
 * @property {number} end
 * @property {number} pid
 * @property {number | null} firstOutput a time
 * @property {number | null} tokens
 * @property {string} name the model's
 */

/** @typedef {{kind: string, time: number, pid: number, value: number, text: string}} Note */

/** An operator or a stack sample counts as a span. Past either, the oldest quarter of the time is dropped. Together they take about 1 GB. */
export const LIMITS = { spans: 8e6, samples: 24e6 };

/**
 * A chunk is written at least once a second, so a longer silence means that the collector stalled.
 */
const LONGEST_SILENCE_NS = 1500 * NS_PER_MS;

export class Store {
  /** Goes up with every change, for the page to tell when to draw. */
  revision = 0;
  /** The time that it holds. The start is 0 unless the beginning has been dropped. */
  start = 0;
  end = 0;
  /** The wall clock at time 0, in ms since 1970. @type {number | null} */
  wallStartMs = null;
  /** The machine and the sampling rate. @type {RecordingDefinition | null} */
  about = null;
  /** @type {DeviceDefinition[]} */
  devices = [];
  /** What could not be measured. @type {{what: string, why: string, fix: string}[]} */
  unavailable = [];
  /** @type {Mark[]} */
  marks = [];
  /** Drops, and how the program ended. @type {Note[]} */
  notes = [];
  /** How many events the collector lost. */
  dropped = 0;
  /** True if the beginning was dropped to stay within LIMITS. */
  outgrewLimits = false;
  /** @type {Map<number, Track>} */
  tracks = new Map();
  stacks = new Stacks();

  /** @type {Map<number, Session>} */
  #sessions = new Map();
  /** @type {Set<Session>} */
  #running = new Set();
  /**
   * Of processes and threads, by "pid" or "pid/tid".
   * @type {Map<string, {id: number, name: string, end: number}>}
   */
  #names = new Map();
  /** @type {WeakMap<Track, Series>} */
  #series = new WeakMap();
  /** @type {Model[] | null} */
  #models = null;
  /** @type {{revision: number, list: Resource[]}} */
  #resources = { revision: -1, list: [] };
  #progress = { end: -Infinity, gapAt: -Infinity };
  #chunkStart = 0;
  #held = { spans: 0, samples: 0 };
  #limits;
  #decoder = new Decoder(this.#consumer());

  constructor(limits = LIMITS) {
    this.#limits = limits;
  }

  /** Each has a lane. Oldest first. */
  get sessions() {
    return [...this.#sessions.values()];
  }

  /** In order of their first session. */
  get models() {
    if (this.#models) return this.#models;
    /** @type {Map<string, Model>} */
    const models = new Map();
    for (const session of this.#sessions.values()) {
      const model = models.get(modelKey(session.definition)) ?? new Model(session.definition);
      models.set(model.key, model);
      model.sessions.push(session);
    }
    return (this.#models = [...models.values()]);
  }

  /** Every plot, each with its series or the reason that it has none. */
  get resources() {
    if (this.#resources.revision !== this.revision)
      this.#resources = { revision: this.revision, list: listResources(this) };
    return this.#resources.list;
  }

  /** What is missing. `cutShort` is known only after `finish`. */
  get losses() {
    const { lostChunks, lostNs, cutShort } = this.#decoder;
    return { chunks: lostChunks, seconds: toSeconds(lostNs), cutShort };
  }

  /** The number of the latest chunk, to resume after. */
  get sequence() {
    return this.#decoder.sequence;
  }

  /** True once no more can come. */
  get isFinished() {
    return this.#decoder.isFinished;
  }

  /** "" if it is not known. @param {number} pid */
  processName(pid) {
    return this.#names.get(`${pid}`)?.name ?? "";
  }

  /** "" if it is not known. @param {number} pid @param {number} tid */
  threadName(pid, tid) {
    return this.#names.get(`${pid}/${tid}`)?.name ?? "";
  }

  /**
   * The threads that worked in a range, busiest first. Between samples it is an estimate.
   * @param {number} from @param {number} to @param {number | null} onlyPid
   * @returns {{pid: number, tid: number, name: string, cpuMs: number, percent: number}[]}
   */
  threadsDuring(from, to, onlyPid = null) {
    const threads = this.resources.find(({ key }) => key === "threads")?.series ?? [];
    return threads
      .flatMap((series) => {
        const { pid, tid } = series.track.definition;
        const figures = (onlyPid ?? pid) === pid ? series.figures(from, to) : null;
        if (!figures?.total) return [];
        const name = this.threadName(pid, tid);
        return [{ pid, tid, name, cpuMs: 1000 * figures.total, percent: figures.mean }];
      })
      .sort((a, b) => b.cpuMs - a.cpuMs);
  }

  /**
   * The time of a reading of the collector's clock, such as a chat response's.
   * @param {number} ns
   */
  timeOfClock(ns) {
    return toSeconds(ns - Number(this.#decoder.origin));
  }

  /** The one series of a track. @param {Track} track @param {Unit} unit */
  seriesOf(track, unit) {
    const series = this.#series.get(track) ?? new Series(track, unit);
    this.#series.set(track, series);
    return series;
  }

  /** @param {Uint8Array} chunk as stored; empty for bytes that could not be read as one */
  feed(chunk) {
    this.#decoder.feed(chunk);
    if (this.#decoder.isClosed) this.finish();
    if (this.#held.spans > this.#limits.spans || this.#held.samples > this.#limits.samples) {
      this.dropBefore(this.start + (this.end - this.start) / 4);
      this.outgrewLimits = true;
    }
    this.revision++;
  }

  /** Says that no more will come. What was running is then unfinished. */
  finish() {
    this.#forgetRunning();
    this.#decoder.finish();
    this.revision++;
  }

  /** Forgets what ended before a time. @param {number} time */
  dropBefore(time) {
    const ns = toNs(time);
    this.start = Math.max(this.start, time);
    this.stacks.dropBefore(ns);
    this.#held = { spans: this.stacks.length, samples: 0 };
    for (const [id, track] of this.tracks) {
      track.dropBefore(ns);
      if ((track.retiredAt ?? Infinity) < ns) this.tracks.delete(id);
      else this.#held.samples += track.samples.length;
    }
    for (const [id, session] of this.#sessions) {
      session.dropBefore(ns);
      if (session.end < time && !session.rows.length) this.#sessions.delete(id);
      this.#held.spans += session.inferenceCount + (session.operators?.table.length ?? 0);
    }
    for (const [key, { end }] of this.#names) if (end < time) this.#names.delete(key);
    this.marks = this.marks.filter(({ end }) => end >= time);
    this.notes = this.notes.filter((note) => note.time >= time);
    this.#models = null;
    this.revision++;
  }

  /** @returns {Consumer} */
  #consumer() {
    return {
      chunk: (times) => this.#takeChunk(times),
      define: (definition) => this.#define(definition),
      retire: (definition, time) => this.#retire(definition, time),
      samples: ({ id }, times, values, count) => {
        this.tracks.get(id)?.append(times, values, count);
        this.#held.samples += count;
      },
      spans: (block) => this.#takeSpans(block),
      openSpans: (block) => {
        for (let i = 0; i < block.count; i++) {
          const session = this.#sessions.get(block.session[i]);
          session?.addRunning(block, i);
          if (session) this.#running.add(session);
        }
      },
      operators: (block) => this.#takeOperators(block),
      stackSamples: (block) => {
        this.stacks.addNamed(block);
        this.#held.spans += block.count;
      },
      cpuSamples: (block) => {
        this.stacks.addAddresses(block, this.#decoder.origin);
        this.#held.spans += block.count;
      },
      note: (note) => {
        this.notes.push({ ...note, time: toSeconds(note.time) });
        if (note.kind === "dropped") this.dropped += Math.max(note.value, 0);
      },
      mark: (mark) => {
        const firstOutput = mark.firstOutput === null ? null : toSeconds(mark.firstOutput);
        this.marks.push({
          ...mark,
          start: toSeconds(mark.start),
          end: toSeconds(mark.end),
          firstOutput,
        });
      },
    };
  }

  /** @param {ChunkTimes} times */
  #takeChunk(times) {
    const progress = this.#progress;
    const end = Math.max(times.last, times.now);
    const isFirst = this.wallStartMs === null;
    // A ring that has wrapped round begins long after time 0.
    if (isFirst && times.sequence) this.start = Math.max(toSeconds(times.since), 0);
    if (!isFirst && end - progress.end > LONGEST_SILENCE_NS)
      progress.gapAt = end - LONGEST_SILENCE_NS;
    progress.gapAt = Math.max(progress.gapAt, times.lostAt);
    progress.end = Math.max(progress.end, end);
    this.end = Math.max(toSeconds(progress.end), this.start);
    this.wallStartMs = times.wallMs - times.now / NS_PER_MS;
    this.#chunkStart = toSeconds(times.since);
    this.#forgetRunning();
  }

  #forgetRunning() {
    for (const session of this.#running) session.running = [];
    this.#running.clear();
  }

  /** @param {Definition} definition */
  #define(definition) {
    const { id } = definition;
    if (definition.type === "recording") {
      this.about = definition;
    } else if (definition.type === "process" || definition.type === "thread") {
      this.#names.set(nameKey(definition), { id, name: definition.name, end: Infinity });
    } else if (definition.type === "track") {
      const track = this.tracks.get(id) ?? new Track(definition, this.#progress);
      this.tracks.set(id, Object.assign(track, { definition, retiredAt: null }));
    } else if (definition.type === "session") {
      const session = this.#sessions.get(id) ?? new Session(definition, this.#chunkStart);
      this.#sessions.set(id, Object.assign(session, { definition, end: Infinity }));
      this.#models = null;
    } else if (definition.type === "image") {
      this.stacks.images.define(definition);
    } else if (definition.type === "device") {
      replaceOrAdd(this.devices, definition, "id");
    } else if (definition.type === "unavailable") {
      const { what, why, fix } = definition;
      replaceOrAdd(this.unavailable, { what, why, fix }, "what");
    }
  }

  /** @param {Definition} definition @param {number | null} time */
  #retire(definition, time) {
    const end = toSeconds(time ?? this.#progress.end);
    this.tracks.get(definition.id)?.retire(time);
    this.stacks.images.retire(definition.id);
    const session = this.#sessions.get(definition.id);
    if (session) session.end = end;
    if (definition.type !== "process" && definition.type !== "thread") return;
    const named = this.#names.get(nameKey(definition));
    if (named?.id === definition.id) named.end = end;
  }

  /** @param {OperatorBlock} block */
  #takeOperators(block) {
    let session;
    for (let i = 0; i < block.count; i++) {
      if (session?.id !== block.session[i]) session = this.#sessions.get(block.session[i]);
      if (session) (session.operators ??= new Operators()).add(block, i);
    }
    this.#held.spans += block.count;
  }

  /** @param {SpanBlock} block */
  #takeSpans(block) {
    let session;
    for (let i = 0; i < block.count; i++) {
      if (session?.id !== block.session[i]) session = this.#sessions.get(block.session[i]);
      session?.add(block, i);
    }
    this.#held.spans += block.count;
  }
}

/** @param {{pid: number, tid?: number}} task */
const nameKey = ({ pid, tid }) => (tid === undefined ? `${pid}` : `${pid}/${tid}`);

/** @template T @param {T[]} list @param {T} item @param {keyof T} key */
function replaceOrAdd(list, item, key) {
  const at = list.findIndex((other) => other[key] === item[key]);
  list[at < 0 ? list.length : at] = item;
}

/** Reads a whole .ispy file. Throws, with the cause, if it is not one. @param {Uint8Array} bytes */
export function readRecording(bytes, limits = LIMITS) {
  const store = new Store(limits);
  for (const chunk of chunksOfFile(bytes)) store.feed(chunk);
  store.finish();
  return store;
}
