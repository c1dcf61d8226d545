// Requests to the server's API (docs/api.md), with the token.

/** The server refused, or could not be reached: then `status` is 0. */
export class ApiError extends Error {
  /** @param {string} message @param {number} status @param {string | null} fix */
  constructor(message, status, fix = null) {
    super(message);
    this.status = status;
    this.fix = fix;
  }
}

/** @typedef {{event: string, data: string}} ServerEvent */

/** @param {unknown} cause @param {AbortSignal | undefined} signal */
function unreachable(cause, signal) {
  if (signal?.aborted) return cause;
  return new ApiError("inferspy does not answer", 0, "check that it is still running");
}

export class Api {
  #base;
  #token;

  /** @param {string} page the page's address, with its token */
  constructor(page) {
    this.#base = new URL("api/v1/", page);
    this.#token = new URL(page).searchParams.get("token") ?? "";
  }

  /**
   * An address that works by itself, as a link's must.
   * @param {string} route such as "recording"
   */
  url(route) {
    const url = new URL(route, this.#base);
    url.searchParams.set("token", this.#token);
    return url.href;
  }

  /**
   * A GET, or with a body a POST. Throws an ApiError unless it succeeds.
   * @param {string} route @param {object} [body] @param {AbortSignal} [signal]
   */
  async request(route, body, signal) {
    // A token that was mangled must be refused by the server, and not by fetch().
    const headers = new Headers({ Authorization: `Bearer ${this.#token.replace(/[^!-~]/g, "?")}` });
    if (body) headers.set("Content-Type", "application/json");
    const options = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
    const response = await fetch(new URL(route, this.#base), {
      ...options,
      cache: "no-store",
    }).catch((cause) => Promise.reject(unreachable(cause, signal)));
    if (response.ok) return response;
    const answer = await response.json().catch(() => null);
    const message = answer?.error ?? `inferspy answered with status ${response.status}`;
    throw new ApiError(message, response.status, answer?.fix ?? null);
  }

  /**
   * @param {string} route
   * @param {object} [body]
   * @param {AbortSignal} [signal]
   * @returns {Promise<any>}
   */
  async json(route, body, signal) {
    const response = await this.request(route, body, signal);
    return response.json().catch((cause) => Promise.reject(unreachable(cause, signal)));
  }

  /**
   * The server-sent events of an answer, until it ends. A comment comes as the event "".
   * Unlike EventSource, this can POST, and tells why it was refused.
   * @param {string} route @param {object} [body] @param {AbortSignal} [signal]
   * @returns {AsyncGenerator<ServerEvent>}
   */
  async *events(route, body, signal) {
    const response = await this.request(route, body, signal);
    if (!response.body) return;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const parser = new EventParser();
    const cancel = () => reader.cancel().catch(() => {}); // it rejects if the stream has failed
    // Node's fetch forgets its signal once the request has been collected.
    signal?.addEventListener("abort", cancel);
    try {
      for (;;) {
        const read = await reader
          .read()
          .catch((cause) => Promise.reject(unreachable(cause, signal)));
        if (read.done && signal?.aborted) throw unreachable(signal.reason, signal);
        if (read.done) return;
        yield* parser.take(read.value);
      }
    } finally {
      signal?.removeEventListener("abort", cancel);
      void cancel();
    }
  }
}

export class EventParser {
  #line = "";
  #event = "";
  /** @type {string[]} */
  #data = [];

  /** @param {string} text the stream's next piece @returns {Generator<ServerEvent>} */
  *take(text) {
    const lines = text.split("\n");
    lines[0] = this.#line + lines[0];
    this.#line = lines.pop() ?? "";
    for (const whole of lines) {
      const line = whole.endsWith("\r") ? whole.slice(0, -1) : whole;
      if (line.startsWith(":")) yield { event: "", data: "" };
      else if (line.startsWith("event:")) this.#event = line.slice(6).trim();
      else if (line.startsWith("data:")) this.#data.push(line.slice(line[5] === " " ? 6 : 5));
      else if (!line) {
        if (this.#event || this.#data.length)
          yield { event: this.#event || "message", data: this.#data.join("\n") };
        this.#event = "";
        this.#data = [];
      }
    }
  }
}
