// Definitions, with their fields named as in the JSONL export. A new kind needs a row in SCHEMAS.

import { malformed } from "./cursor.js";

/** @import { Cursor } from "./cursor.js" */

// A field that an earlier version did not store is "" or -1.
const text = (/** @type {Cursor} */ input) => (input.left ? input.text() : "");
const exact = (/** @type {Cursor} */ input) => (input.left ? input.bigSigned() : -1n);
const number = (/** @type {Cursor} */ input) => Number(exact(input));
const address = (/** @type {Cursor} */ input) => BigInt.asUintN(64, exact(input));
const oneOf =
  (/** @type {string[]} */ ...names) =>
  (/** @type {Cursor} */ input) =>
    names[number(input)] ?? "unknown";

/** In the order of their kinds' numbers. */
const SCHEMAS = {
  recording: {
    version: text,
    os: text,
    os_release: text,
    architecture: text,
    cpu_count: number,
    start_ns: exact,
    hz: number,
    target_pid: number,
    thread_source: text,
  },
  process: {
    pid: number,
    parent_pid: number,
    name: text,
    target: text,
    container: text,
    container_name: text,
    pod: text,
    pod_uid: text,
    pod_namespace: text,
    unit: text,
  },
  thread: { pid: number, tid: number, name: text },
  track: {
    name: text,
    unit: text,
    kind: oneOf("gauge", "counter"),
    scope: oneOf(
      "system",
      "cgroup",
      "target",
      "process",
      "thread",
      "session",
      "collector",
      "device",
      "device_share",
    ),
    pid: number,
    tid: number,
    session: number,
    instance: text,
    resolution_ns: number,
    step_ns: number,
    source: text,
    device: number,
  },
  session: {
    pid: number,
    model: text,
    path: text,
    providers: text,
    runtime_version: text,
    host: text,
    intra_op_threads: number,
    inter_op_threads: number,
    spinning: number,
    parallel: number,
    global_pool: number,
    pool_threads: number,
    inherited: number,
    missing_providers: text,
  },
  unavailable: { what: text, why: text, fix: text },
  image: {
    pid: number,
    base: address,
    size: number,
    load_ns: exact,
    checksum: number,
    timestamp: number,
    path: text,
  },
  trace: {
    file: text,
    events: number,
    cpu_samples: number,
    busy_cpu_samples: number,
    covers: text,
    damage: text,
  },
  provider: { guid: text, name: text, events: number },
  device: { kind: text, key: text, name: text, source: text },
};
const KINDS = Object.entries(SCHEMAS);

/** @typedef {typeof SCHEMAS} Schemas */
/**
 * @template {keyof Schemas} Type
 * @typedef {{type: Type, id: number} & {
 *   [Field in keyof Schemas[Type]]: Schemas[Type][Field] extends (input: Cursor) => infer Value
 *     ? Value : never
 * }} DefinitionOf
 */
/** @typedef {{[Type in keyof Schemas]: DefinitionOf<Type>}[keyof Schemas]} Definition */
/** @typedef {DefinitionOf<"recording">} RecordingDefinition */
/** @typedef {DefinitionOf<"track">} TrackDefinition */
/** @typedef {DefinitionOf<"session">} SessionDefinition */
/** @typedef {DefinitionOf<"device">} DeviceDefinition */

/** Null for a kind from a later version. @param {Cursor} input @returns {Definition | null} */
export function readDefinition(input) {
  const kind = input.varint();
  const id = input.varint();
  if (!id || id >= 2 ** 32) malformed("id");
  if (kind >= KINDS.length) return null;
  const [type, schema] = KINDS[kind];
  /** @type {Record<string, unknown>} */
  const definition = { type, id };
  for (const [name, read] of Object.entries(schema)) definition[name] = read(input);
  return /** @type {Definition} */ (definition);
}
