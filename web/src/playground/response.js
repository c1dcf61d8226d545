// One response of the model: asks for it, and gathers what the server streams (docs/playground.md).

import { ApiError } from "../data/index.js";

/** @import { Api } from "../data/api.js" */

/** @typedef {{min: number, mean: number, max: number} | null} Spread */
/** @typedef {{role: "system" | "user" | "assistant", content: string}} Message */
/** @typedef {{model: string, messages: Message[], max_tokens?: number, usage: boolean}} Request */

/**
 * @typedef {object} Timing
 * @property {number} start_ns
 * @property {number} end_ns
 * @property {string | null} finish_reason
 * @property {number | null} first_token_ms
 * @property {number | null} tokens
 * @property {boolean} tokens_estimated
 * @property {number | null} tokens_per_s
 */

/**
 * @typedef {object} Usage
 * @property {string | null} recording
 * @property {Spread} cpu_percent
 * @property {number | null} cpu_seconds
 * @property {Spread} rss_bytes
 * @property {{kind: string, name: string, scope: string, utilization_percent: Spread, memory_used_bytes: Spread}[]} devices
 * @property {number | null} joules
 * @property {number | null} joules_per_token
 * @property {boolean | null} joules_estimated
 * @property {string[]} notes
 * @property {{what: string, why: string, fix: string | null}[]} unavailable
 */

export class ChatResponse {
  text = "";
  reasoning = "";
  /** @type {Timing | null} */
  timing = null;
  /** @type {Usage | null} */
  usage = null;
  /** @type {{error: string, fix: string | null} | null} */
  failure = null;
  /** "measuring" is after the last token, until the figures have come. @type {"waiting" | "writing" | "measuring" | "over"} */
  state = "waiting";
  wasStopped = false;
  #abort = new AbortController();

  /** @param {Request} request */
  constructor(request) {
    this.request = request;
  }

  get isUnderWay() {
    return this.state === "waiting" || this.state === "writing";
  }

  stop() {
    this.wasStopped = true;
    this.#abort.abort();
  }

  /** @param {Api} api @param {() => void} onChange */
  async receive(api, onChange) {
    try {
      for await (const { event, data } of api.events("chat", this.request, this.#abort.signal)) {
        if (event) this.#take(event, JSON.parse(data));
        onChange();
      }
      if (!this.timing) this.failure ??= { error: "inferspy stopped answering", fix: null };
    } catch (cause) {
      if (cause instanceof ApiError) this.failure = { error: cause.message, fix: cause.fix };
      else if (!this.wasStopped) throw cause;
    } finally {
      this.state = "over";
      onChange();
    }
  }

  /** @param {string} event @param {any} data */
  #take(event, data) {
    if (event === "delta") {
      this.text += data.text ?? "";
      this.reasoning += data.reasoning ?? "";
      this.state = "writing";
    } else if (event === "error") {
      this.failure = data;
    } else if (event === "done") {
      this.timing = data;
      this.state = this.request.usage ? "measuring" : "over";
    } else if (event === "usage") {
      this.usage = data;
    }
  }
}
