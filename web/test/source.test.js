// The browser tests follow the real server. This one can be made to fail at a chosen moment.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { Api, EventParser } from "../src/data/api.js";
import { Source } from "../src/data/index.js";
import * as w from "./writer.js";

const TIMING = { firstRetryMs: 1, lastRetryMs: 20, silenceMs: 600_000 };
const PATIENCE = { timeout: 120_000 };
const first = w.chunk(0, w.S, [w.machine, w.session(2)]);
const later = (i) => w.chunk(i, (i + 1) * w.S, [w.spans(2, [[i * w.S, i * w.S + w.MS]])]);

class MockServer {
  recording = "one";
  chunks = [first];
  isDown = false;
  fetches = 0;
  streams = [];

  get status() {
    return JSON.stringify({ state: "recording", recording: this.recording });
  }

  answer(request, response) {
    const { pathname, searchParams } = new URL(request.url, "http://host");
    if (this.isDown) return response.destroy();
    if (request.headers.authorization !== "Bearer right")
      return response.writeHead(401).end('{"error":"wrong token","fix":null}');
    if (pathname.endsWith("/status")) return response.end(this.status);
    if (pathname.endsWith("/recording")) {
      this.fetches++;
      return response
        .writeHead(200, { "X-Inferspy-Recording": this.recording })
        .end(w.file(...this.chunks));
    }
    if (!pathname.endsWith("/stream"))
      return response.writeHead(409).end('{"error":"busy","fix":"stop it"}');
    this.streams.push(response);
    this.send("status", this.status);
    for (const chunk of this.chunks.slice(Number(searchParams.get("after") ?? -1) + 1))
      this.send("chunk", Buffer.from(chunk).toString("base64"));
  }

  send(event, data) {
    this.streams.at(-1).write(`event: ${event}\ndata: ${data}\n\n`);
  }
}

async function follow(context, { token = "right", timing = TIMING } = {}) {
  const mock = new MockServer();
  const server = createServer((request, response) => mock.answer(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const source = new Source();
  const following = source.follow(
    new Api(`http://127.0.0.1:${server.address().port}/?token=${token}`),
    timing,
  );
  context.after(async () => {
    source.close();
    server.closeAllConnections();
    server.close();
    await following;
  });
  return { mock, source };
}

async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 2).unref());
}

test("after a lost connection it resumes where it was", PATIENCE, async (context) => {
  const { mock, source } = await follow(context);
  await until(() => mock.streams.length);
  mock.isDown = true;
  mock.streams[0].destroy();
  await until(() => source.link === "reconnecting");
  assert.match(source.problem.error, /inferspy/);
  mock.chunks.push(later(1), later(2));
  mock.isDown = false;
  await until(() => source.store.sequence === 2);
  assert.deepEqual([source.link, source.problem, mock.fetches], ["connected", null, 1]);
  assert.deepEqual([source.store.sessions[0].inferenceCount, source.store.losses.chunks], [2, 0]);
});

test(
  "a reset, another recording and no recording each replace the store",
  PATIENCE,
  async (context) => {
    const { mock, source } = await follow(context);
    await until(() => mock.streams.length === 1);
    mock.chunks.push(later(1));
    mock.send("reset", "{}");
    await until(() => mock.streams.length === 2);
    assert.deepEqual([mock.fetches, source.store.sequence], [2, 1]);

    Object.assign(mock, { recording: "two", chunks: [first] });
    mock.send("status", mock.status);
    await until(() => mock.streams.length === 3);
    assert.deepEqual([source.recording, source.store.sequence], ["two", 0]);
    assert.match(source.saveUrl, /\/api\/v1\/recording\?token=right$/);

    Object.assign(mock, { recording: null, chunks: [] });
    mock.send("status", mock.status);
    await until(() => mock.streams.length === 4);
    assert.deepEqual([source.saveUrl, source.store.sessions], [null, []]);
  },
);

test("a stream that falls silent is opened again", PATIENCE, async (context) => {
  const timing = { ...TIMING, silenceMs: 100 };
  const { mock, source } = await follow(context, { timing });
  await until(() => mock.streams.length);
  mock.chunks.push(later(1));
  await until(() => source.store.sequence === 1);
  assert.equal(mock.fetches, 1);
});

test("a wrong token fails for good, and a refusal carries its fix", PATIENCE, async (context) => {
  const wrong = await follow(context, { token: "wröng€" });
  await until(() => wrong.source.link === "failed");
  assert.equal(wrong.source.problem.error, "wrong token");
  const { source } = await follow(context);
  await assert.rejects(source.start({ next: true }), {
    message: "busy",
    status: 409,
    fix: "stop it",
  });
});

test("a saved page opens its own recording, or says that it is damaged", async () => {
  const source = new Source();
  await source.open(w.file(first, later(1)).toString("base64"), '{"target":{"name":"app"}}');
  assert.deepEqual([source.link, source.status.title, source.store.end], ["file", "app", 2]);
  await assert.rejects(source.stop(), /no server/);
  for (const data of ["not base64!", btoa("something else")]) {
    const damaged = new Source();
    await damaged.open(data, "");
    assert.match(damaged.problem.error, /this page is damaged/);
  }
});

test("events may be cut anywhere", () => {
  const stream = "event: a\r\ndata: 1\r\ndata:2\r\n\r\n:\n\ndata: x\n\n";
  const wanted = [
    { event: "a", data: "1\n2" },
    { event: "", data: "" },
    { event: "message", data: "x" },
  ];
  for (let cut = 0; cut <= stream.length; cut++) {
    const parser = new EventParser();
    assert.deepEqual(
      [...parser.take(stream.slice(0, cut)), ...parser.take(stream.slice(cut))],
      wanted,
    );
  }
});
