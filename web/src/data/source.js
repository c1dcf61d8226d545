// Where the page's recording comes from: the server, which it follows, or the file that it is in.

import { Api, ApiError } from "./api.js";
import { chunksOfFile, FormatError } from "./format/file.js";
import { Store } from "./store.js";

/**
 * As GET /api/v1/status gives it. A saved page has the mode "file".
 * @typedef {object} Status
 * @property {string} version
 * @property {"serve" | "run" | "view" | "file"} mode
 * @property {"idle" | "waiting" | "recording" | "stopped"} state
 * @property {string | null} recording
 * @property {string | null} title
 * @property {string | null} message
 * @property {string | null} fix
 * @property {boolean} can_control
 * @property {boolean} [can_sample_stacks]
 * @property {{state: "off" | "sampling", until_ns: number | null}} [stacks]
 * @property {{endpoint: string} | null} playground
 */

/** A live recording is cut back to this, once it is a tenth longer. */
const LIVE_KEPT_S = 30 * 60;
const TIMING = { firstRetryMs: 250, lastRetryMs: 3000, silenceMs: 30000 };
/** How long decoding may keep the page from drawing. */
const SLICE_MS = 250;

/** @param {string} text */
function fromBase64(text) {
  const native = /** @type {{fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */ (
    Uint8Array
  );
  if (native.fromBase64) return native.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {Uint8Array} bytes */
async function load(bytes) {
  const store = new Store();
  let due = performance.now() + SLICE_MS;
  for (const chunk of chunksOfFile(bytes)) {
    store.feed(chunk);
    if (performance.now() < due) continue;
    await sleep(0);
    due = performance.now() + SLICE_MS;
  }
  return store;
}

export class Source {
  /** Never null. It is replaced when another recording begins, or the same one is fetched again. */
  store = new Store();
  /** The id of the recording in `store`. @type {string | null} */
  recording = null;
  /** @type {Status | null} */
  status = null;
  /**
   * It tries again by itself while "reconnecting". "failed" is for good, as with a wrong token.
   * @type {"loading" | "connected" | "reconnecting" | "failed" | "file"}
   */
  link = "loading";
  /** Why it is reconnecting, or failed. @type {{error: string, fix: string | null} | null} */
  problem = null;
  /** Null in a saved page. @type {Api | null} */
  api = null;
  /** A saved page's `report --json`. @type {any} */
  report = null;

  /** @type {Set<() => void>} */
  #listeners = new Set();
  /** @type {Uint8Array<ArrayBuffer> | null} */
  #file = null;
  #fileUrl = "";
  #attempt = new AbortController();
  #isStale = false;
  #isClosed = false;

  /**
   * Calls `listener` after any change, until the function that it returns is called.
   * @param {() => void} listener
   */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /**
   * Programs that have ONNX Runtime loaded.
   * @returns {Promise<{pid: number, name: string, label: string, path: string}[]>}
   */
  async processes() {
    return (await this.#server.json("processes")).processes;
  }

  /** The new status comes through the stream. @param {{next: true} | {target: string}} what */
  async start(what) {
    await this.#server.json("start", what);
  }

  async stop() {
    await this.#server.json("stop", {});
  }

  /** @param {number} seconds */
  async sampleStacks(seconds) {
    await this.#server.json("stacks", { duration_s: seconds });
  }

  /** The address of the .ispy file, for a link with `download`. Null if there is none. */
  get saveUrl() {
    if (this.#file) return (this.#fileUrl ||= URL.createObjectURL(new Blob([this.#file])));
    return this.recording && this.api ? this.api.url("recording") : null;
  }

  /** Opens a saved page's recording. @param {string} base64 @param {string} reportJson */
  async open(base64, reportJson) {
    try {
      this.report = JSON.parse(reportJson || "null");
      this.#file = fromBase64(base64);
      this.store = await load(this.#file);
    } catch (error) {
      const cause = error instanceof FormatError ? error.message : "its data cannot be decoded";
      return this.#fail(`this page is damaged: ${cause}`, "make it again with report --html");
    }
    this.store.finish();
    this.recording = "file";
    this.link = "file";
    this.status = {
      version: this.store.about?.version ?? "",
      mode: "file",
      state: "stopped",
      recording: this.recording,
      title: this.report?.target?.name ?? null,
      message: null,
      fix: null,
      can_control: false,
      playground: null,
    };
    this.#tell();
  }

  /** Keeps up with a server, until it refuses or `close` is called. @param {Api} api */
  async follow(api, timing = TIMING) {
    this.api = api;
    let delay = 0;
    while (!this.#isClosed) {
      try {
        await this.#followOnce(api, timing.silenceMs, () => (delay = 0));
      } catch (error) {
        if (this.#isClosed) return;
        const refusal = error instanceof ApiError ? error : null;
        if (error instanceof FormatError) return this.#fail(error.message, null);
        if (refusal && [401, 403].includes(refusal.status))
          return this.#fail(
            refusal.message,
            refusal.fix ?? "open the address that inferspy printed",
          );
        this.link = "reconnecting";
        this.problem = {
          error: refusal?.message ?? "inferspy does not answer",
          fix: refusal?.fix ?? null,
        };
        this.#tell();
        delay ||= timing.firstRetryMs;
      } finally {
        this.#attempt.abort();
      }
      await sleep(delay);
      delay = Math.min(2 * delay || timing.firstRetryMs, timing.lastRetryMs);
    }
  }

  close() {
    this.#isClosed = true;
    this.#attempt.abort();
  }

  /**
   * Returns when the recording must be fetched again.
   * @param {Api} api @param {number} silenceMs @param {() => void} onHealthy
   */
  async #followOnce(api, silenceMs, onHealthy) {
    const attempt = (this.#attempt = new AbortController());
    const watch = () => setTimeout(() => attempt.abort(), silenceMs);
    let watchdog = watch();
    try {
      /** @type {Status} */
      const status = await api.json("status", undefined, attempt.signal);
      clearTimeout(watchdog); // a long recording takes its time
      if (this.#isStale || status.recording !== this.recording) await this.#fetch(api, status);
      this.#takeStatus(status);

      const query = new URLSearchParams({ format: "chunks" });
      if (this.recording) query.set("recording", this.recording);
      if (this.store.sequence !== null) query.set("after", `${this.store.sequence}`);
      watchdog = watch();
      for await (const { event, data } of api.events(
        `stream?${query}`,
        undefined,
        attempt.signal,
      )) {
        clearTimeout(watchdog);
        watchdog = watch();
        if (!this.#takeEvent(event, data)) return;
        if (event !== "status") onHealthy();
      }
      throw new ApiError("inferspy closed the connection", 0, "check that it is still running");
    } finally {
      clearTimeout(watchdog);
    }
  }

  /** @param {Api} api @param {Status} status */
  async #fetch(api, status) {
    if (status.recording === null) {
      [this.store, this.recording] = [new Store(), null];
    } else {
      const response = await api.request("recording", undefined, this.#attempt.signal);
      const recording = response.headers.get("X-Inferspy-Recording");
      const store = await load(new Uint8Array(await response.arrayBuffer()));
      if (status.state === "stopped" && recording === status.recording) store.finish();
      [this.store, this.recording] = [store, recording];
    }
    this.#isStale = false;
  }

  /** False if the recording must be fetched again. @param {string} event @param {string} data */
  #takeEvent(event, data) {
    if (event === "reset") {
      this.#isStale = true;
      return false;
    }
    if (event === "status") {
      const status = JSON.parse(data);
      if (status.recording !== this.recording) return false;
      this.#takeStatus(status);
    } else if (event === "chunk" && this.recording && !this.store.isFinished) {
      const { store } = this;
      store.feed(fromBase64(data));
      if (store.end - store.start > 1.1 * LIVE_KEPT_S) store.dropBefore(store.end - LIVE_KEPT_S);
      this.#tell();
    }
    return true;
  }

  /** @param {Status} status */
  #takeStatus(status) {
    this.status = status;
    this.link = "connected";
    this.problem = null;
    this.#tell();
  }

  /** @param {string} error @param {string | null} fix */
  #fail(error, fix) {
    this.link = "failed";
    this.problem = { error, fix };
    this.#tell();
  }

  /** Each runs by itself, so that a fault in drawing is not taken for a lost connection. */
  #tell() {
    for (const listener of this.#listeners) queueMicrotask(listener);
  }

  get #server() {
    if (!this.api) throw new ApiError("a saved page has no server", 0);
    return this.api;
  }
}

/** The source of this page. It begins empty, and tells its subscribers as it fills. */
export function connect() {
  const source = new Source();
  const embedded = (/** @type {string} */ id) =>
    document.querySelector(`script#${id}`)?.textContent ?? "";
  if (embedded("recording"))
    queueMicrotask(() => source.open(embedded("recording"), embedded("report")));
  else source.follow(new Api(location.href));
  return source;
}
