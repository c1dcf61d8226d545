// The findings of the recording that a page shows. The server draws them, from all that it holds.

/** @import { Source } from "./source.js" */

/**
 * As in `report --json`.
 * @typedef {object} Finding
 * @property {string} id
 * @property {string | null} model
 * @property {number} cost_percent
 * @property {string} cost_of
 * @property {string} evidence
 * @property {string} advice
 */

const SHORTEST_WAIT_MS = 2000;
/** A report keeps one core of the server busy while it is made, so this holds them to 0.5%. */
const WAIT_FOR_EACH_MS = 200;

export class Findings {
  /** Costliest first. @type {Finding[]} */
  items = [];

  #source;
  #onChange;
  #now;
  /** @type {string | null} */
  #recording = null;
  /** What the recording was like when `items` were asked for. */
  #asked = "";
  #dueMs = 0;
  #isAsking = false;
  #isAnswered = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {Source} source @param {() => void} onChange */
  constructor(source, onChange, now = () => performance.now()) {
    this.#source = source;
    this.#onChange = onChange;
    this.#now = now;
  }

  /** False until the server has first answered. */
  get areKnown() {
    return !this.#source.api || this.#isAnswered;
  }

  /** Call it at each paint. A page that is out of sight is not painted, and so asks for nothing. */
  refresh() {
    const { api, recording, report, status, store, link } = this.#source;
    if (recording !== this.#recording) {
      this.#recording = recording;
      this.items = report?.findings ?? [];
      this.#asked = "";
      this.#dueMs = 0;
      this.#isAnswered = false;
    }
    const isOver = status?.state === "stopped";
    const state = isOver ? "over" : `${store.sequence}`;
    if (!api || !recording || link !== "connected" || this.#isAsking || state === this.#asked)
      return;
    const waitMs = this.#dueMs - this.#now();
    clearTimeout(this.#timer);
    // The last word on a recording is asked for at once.
    if (waitMs > 0 && !(isOver && this.#asked)) this.#timer = setTimeout(this.#onChange, waitMs);
    else void this.#ask(api, recording, state);
  }

  /** @param {import("./api.js").Api} api @param {string} recording @param {string} state */
  async #ask(api, recording, state) {
    this.#isAsking = true;
    const startMs = this.#now();
    /** @type {Finding[] | null} */
    let items = null;
    try {
      const response = await api.request("report");
      const { findings } = await response.json();
      if (response.headers.get("X-Inferspy-Recording") === recording) items = findings;
    } catch {
      // The page says itself when the server is lost, and this is tried again.
    }
    this.#isAsking = false;
    if (recording === this.#recording) {
      const endMs = this.#now();
      const waitMs = items ? (endMs - startMs) * WAIT_FOR_EACH_MS : 0;
      this.#dueMs = endMs + Math.max(SHORTEST_WAIT_MS, waitMs);
      this.#asked = items ? state : "";
      this.items = items ?? this.items;
      this.#isAnswered ||= items !== null;
    }
    this.#onChange();
  }
}
