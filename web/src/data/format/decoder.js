// Turns chunks into records, and counts what is lost, as src/timeline/decoder.c does.

import {
  ENDS_RESTATING,
  FOLLOWS_LOSS,
  HEADER_SIZE,
  IS_LAST,
  isIntact,
  readHeader,
  STARTS_SEGMENT,
} from "./chunk.js";
import { Cursor, isTime, isWellFormed, malformed } from "./cursor.js";
import { readDefinition } from "./definitions.js";
import { decompressBlock } from "./lz4.js";
import { DEFINITION, READERS } from "./records.js";
import { readSpans, UNFINISHED } from "./spans.js";

/** @import { Header } from "./chunk.js" */
/** @import { Definition, DefinitionOf, TrackDefinition } from "./definitions.js" */
/** @import { OperatorBlock } from "./operators.js" */
/** @import { MarkRecord, NoteRecord } from "./records.js" */
/** @import { SpanBlock } from "./spans.js" */
/** @import { StackBlock, StackFrame } from "./stacks.js" */

/**
 * `lostAt` is a time within the latest stretch that was lost, or -Infinity.
 * @typedef {Record<"sequence" | "since" | "last" | "now" | "wallMs" | "lostAt", number>} ChunkTimes
 */

/**
 * Times are ns since the decoder's origin. Arrays and blocks are valid only during the call.
 * @typedef {object} Consumer
 * @property {(times: ChunkTimes) => void} chunk comes before its records
 * @property {(definition: Definition) => void} define new, or changed
 * @property {(definition: Definition, time: number | null) => void} retire
 * @property {(track: TrackDefinition, times: Float64Array, values: Float64Array,
 *   count: number) => void} samples
 * @property {(block: SpanBlock) => void} spans
 * @property {(block: SpanBlock) => void} openSpans in flight until the next chunk
 * @property {(block: OperatorBlock) => void} operators their sessions may have been retired
 * @property {(block: StackBlock<StackFrame>) => void} stackSamples
 * @property {(block: StackBlock<bigint>) => void} cpuSamples
 * @property {(note: NoteRecord) => void} note
 * @property {(mark: MarkRecord) => void} mark
 */

const MAX_LIVE_DEFINITIONS = 1 << 20;

/** The recording's start, if these records define it. @param {Uint8Array} records */
function findStart(records) {
  let start = -1n;
  isWellFormed(() => {
    for (
      const input = new Cursor(records);
      start < 0n && input.left && input.varint() === DEFINITION;
    ) {
      const definition = readDefinition(input.block());
      if (definition?.type === "recording") start = definition.start_ns;
    }
  });
  return isTime(start) ? start : null;
}

export class Decoder {
  /** The collector's clock when the recording began. */
  origin = 0n;
  /** The latest chunk's number. @type {number | null} */
  sequence = null;
  lostChunks = 0;
  lostNs = 0;
  /** True after the chunk that completes the recording. */
  isClosed = false;
  isFinished = false;

  #hasOrigin = false;
  /**
   * With the last segment that stated each.
   * @type {Map<number, {definition: Definition, segment: number}>}
   */
  #live = new Map();
  #segment = 0;
  /** Nothing has been lost since the segment's start. */
  #segmentIsWhole = false;
  /** Chunks without a sound header, since the last that had one. */
  #unreadable = 0;
  #previousNow = 0n;
  #lostUntil = 0n;
  /** @type {bigint | null} */
  #lostAt = null;

  // Of the chunk being read.
  /** @type {Map<string, number>} */
  #counts = new Map();
  #lacksDefinitions = false;
  /** @type {Uint8Array[]} */
  #openSpans = [];
  #scratch = new Uint8Array(0);

  /** @param {Consumer} consumer */
  constructor(consumer) {
    this.consumer = consumer;
  }

  get cutShort() {
    return this.isFinished && !this.isClosed;
  }

  /** @param {Uint8Array} chunk */
  feed(chunk) {
    const header = readHeader(chunk);
    if (this.isFinished) this.lostChunks++;
    else if (!header) this.#unreadable++;
    else if (!this.#followSequence(header)) this.lostChunks++;
    else if (!isWellFormed(() => this.#read(chunk, header)))
      this.#countLoss(1, header.since, header.now);
  }

  /** Gives the last chunk's open spans as unfinished, and retires everything. */
  finish() {
    if (this.isFinished) return;
    this.isFinished = true;
    this.#counts.clear();
    for (const record of this.#openSpans) {
      const block = readSpans(new Cursor(record), this);
      block.outcome.fill(UNFINISHED);
      this.consumer.spans(block);
    }
    this.#retireOlder(Infinity);
    this.lostChunks += this.#unreadable;
  }

  // For the readers of records.

  /**
   * Null if it is of another type, or its definition was lost.
   * @template {Definition["type"]} Type @param {number} id @param {Type} type
   */
  find(id, type) {
    const definition = this.#live.get(id)?.definition;
    if (definition?.type === type)
      return /** @type {DefinitionOf<Type>} */ (/** @type {unknown} */ (definition));
    this.#lacksDefinitions ||= !this.#segmentIsWhole;
    return null;
  }

  /**
   * Holds a chunk to its limit.
   * @param {string} what @param {number} count @param {number} limit
   */
  count(what, count, limit) {
    const total = (this.#counts.get(what) ?? 0) + count;
    if (total > limit) malformed(what);
    this.#counts.set(what, total);
  }

  /** @param {Definition | null} definition */
  define(definition) {
    if (!definition) return;
    /** @type {Record<string, unknown> | undefined} */
    const old = this.#live.get(definition.id)?.definition;
    if (old ? old.type !== definition.type : this.#live.size >= MAX_LIVE_DEFINITIONS)
      malformed("definition");
    this.#live.set(definition.id, { definition, segment: this.#segment });
    if (!old || Object.entries(definition).some(([name, value]) => old[name] !== value))
      this.consumer.define(definition);
  }

  /** @param {number} id @param {number | null} time */
  retire(id, time) {
    const live = this.#live.get(id);
    if (live) this.consumer.retire(live.definition, time);
    this.#live.delete(id);
  }

  /** @param {Cursor} input */
  keepOpenSpans(input) {
    const block = readSpans(input, this);
    this.consumer.openSpans(block);
    this.#openSpans.push(block.bytes);
  }

  /** @param {Uint8Array} chunk @param {Header} header */
  #read(chunk, header) {
    if (this.#scratch.length < header.recordBytes)
      this.#scratch = new Uint8Array(2 * header.recordBytes);
    const records = this.#scratch.subarray(0, header.recordBytes);
    if (!isIntact(chunk, header) || !decompressBlock(chunk.subarray(HEADER_SIZE), records))
      malformed("chunk");
    if (!this.#hasOrigin) this.origin = findStart(records) ?? header.first;
    this.#hasOrigin = true;
    if (header.flags & STARTS_SEGMENT) {
      this.#segment++;
      this.#segmentIsWhole = true;
    }
    this.#counts.clear();
    this.#lacksDefinitions = false;
    this.#openSpans = [];
    this.consumer.chunk({
      sequence: header.sequence,
      since: Number(header.since - this.origin),
      last: Number(header.last - this.origin),
      now: Number(header.now - this.origin),
      wallMs: Number(header.wall / 1000n) / 1000,
      lostAt: this.#lostAt === null ? -Infinity : Number(this.#lostAt - this.origin),
    });
    for (const input = new Cursor(records); input.left;) {
      const [kind, record] = [input.varint(), input.block()];
      READERS[kind]?.(record, this);
    }
    if (header.flags & ENDS_RESTATING && this.#segmentIsWhole) this.#retireOlder(this.#segment);
    if (this.#lacksDefinitions) this.lostChunks++;
    this.isClosed = Boolean(header.flags & IS_LAST);
  }

  /** Retires what was last stated before a segment. @param {number} segment */
  #retireOlder(segment) {
    for (const [id, live] of this.#live) if (live.segment < segment) this.retire(id, null);
  }

  /**
   * Counts the chunks that are missing before this one. False if it is out of its place.
   * @param {Header} header
   */
  #followSequence(header) {
    let missing;
    if (this.sequence === null) {
      // A stream may begin with any segment.
      const isLate = header.flags & FOLLOWS_LOSS || !(header.flags & STARTS_SEGMENT);
      missing = Math.max(this.#unreadable, isLate ? 1 : 0);
      this.#previousNow = header.since;
    } else {
      missing = (header.sequence - this.sequence - 1) | 0;
      if (this.isClosed || missing < 0) return false;
    }
    if (missing) this.#countLoss(missing, this.#previousNow, header.since);
    this.#unreadable = 0;
    this.sequence = header.sequence;
    this.#previousNow = header.now;
    return true;
  }

  /** @param {number} chunks @param {bigint} from @param {bigint} to */
  #countLoss(chunks, from, to) {
    this.lostChunks += chunks;
    this.#segmentIsWhole = false;
    // The chunks of one flush cover the same time, which counts once.
    if (from < this.#lostUntil) from = this.#lostUntil;
    if (to <= from) return;
    this.lostNs += Number(to - from);
    this.#lostUntil = to;
    this.#lostAt = (from + to) / 2n;
  }
}
