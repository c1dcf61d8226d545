// A card for each model: its figures, its latency histogram and its slowest runs.

import { arrange, h, keyedParts, refill, setText } from "../dom.js";
import { formatCount, formatCounted, formatMoment, formatMs, providerNames } from "../format.js";
import { spanKey } from "../spans.js";
import { button, section, tiles } from "../widgets.js";
import { histogram } from "./histogram.js";
import { createOperatorRanking } from "./operators.js";

/** @import { Model, ModelFigures, Span } from "../../data/index.js" */
/** @import { App } from "../app.js" */

const FIRST_SHOWN = 8;

/** @param {App} app */
function createSlowestList({ view }) {
  const element = h("ol", { class: "slowest" });
  const rowsFor = keyedParts(spanKey, (/** @type {Span} */ span) => {
    function onclick() {
      view.jumpTo(span);
      document.querySelector(".tracks")?.scrollIntoView({ block: "nearest" });
    }
    const button = h(
      "button",
      { type: "button", title: span.inputs, onclick },
      h("strong", { class: "number" }, formatMs(span.latencyMs)),
      h("span", { class: "number muted" }, `at ${formatMoment(span.start)}`),
      h("span", { class: "clipped muted" }, span.inputs),
    );
    return { element: h("li", {}, button), button };
  });

  /** @param {Span[]} spans */
  function paint(spans) {
    const rows = rowsFor(spans);
    const picked = view.picked && spanKey(view.picked);
    rows.forEach(({ button }, i) => (button.ariaCurrent = String(spanKey(spans[i]) === picked)));
    arrange(
      element,
      rows.map((row) => row.element),
    );
  }
  return { element, paint };
}

/**
 * @param {ModelFigures} figures
 * @param {number} running
 */
function headline({ inferences, failed, unfinished, latencyMs, cpuMsPerInference }, running) {
  return tiles(
    ["Inferences", formatCount(inferences)],
    // Beside runs that have ended, this would come and go too fast to read.
    running > 0 && !inferences && ["Running", formatCount(running)],
    failed > 0 && ["Failed", h("span", { class: "danger" }, formatCount(failed))],
    unfinished > 0 && ["Unfinished", h("span", { class: "danger" }, formatCount(unfinished))],
    ["Mean", formatMs(latencyMs?.mean)],
    ["p50", formatMs(latencyMs?.p50)],
    ["p95", formatMs(latencyMs?.p95)],
    ["p99", formatMs(latencyMs?.p99)],
    ["Max", formatMs(latencyMs?.max)],
    ["CPU each", formatMs(cpuMsPerInference)],
  );
}

/**
 * @param {App} app
 * @param {Model} first
 */
function createCard(app, { name, path, providers }) {
  const scope = h("span", { class: "muted scope" });
  const tags = providerNames(providers.join()).map((provider) =>
    h("span", { class: "tag" }, provider),
  );
  const [figures, chart] = [h("div"), h("div")];
  const slowest = createSlowestList(app);
  const operators = createOperatorRanking();
  const body = h(
    "div",
    { class: "model-body" },
    section("Latency", chart),
    section("Slowest runs", slowest.element),
  );
  const head = h(
    "div",
    { class: "row wrapping" },
    h("h2", { title: path }, name || "Unnamed model"),
    ...tags,
    scope,
  );
  const element = h(
    "article",
    { class: "card padded stack", "aria-label": name },
    head,
    figures,
    body,
    operators.element,
  );

  /** @param {Model} model */
  function paint(model) {
    const { selection } = app.view;
    const { from, to } = selection ?? { from: app.store.start, to: app.store.end + 1 };
    const found = model.figures(from, to);
    setText(
      scope,
      `${formatCounted(model.sessions.length, "session")} · ${selection ? "in the selection" : "whole recording"}`,
    );
    const running = model.sessions
      .flatMap((session) => session.running)
      .filter(({ kind, start }) => kind === "inference" && start >= from && start < to);
    refill(figures, headline(found, running.length));
    body.hidden = !found.histogram.length;
    refill(chart, !body.hidden && histogram(found.histogram));
    slowest.paint(found.slowest);
    operators.paint(app.store, model, from, to);
  }
  return { element, paint };
}

/** @param {App} app */
export function createModels(app) {
  const element = h("div", { class: "panels stack" });
  // A card's list holds spans of one store, so it is not kept for the next recording.
  const cardsFor = keyedParts(
    (/** @type {Model} */ { key }) => `${app.source.recording} ${key}`,
    (model) => createCard(app, model),
  );
  let limit = FIRST_SHOWN;
  const more = button("Show more models", () => {
    limit *= 2;
    paint();
  });

  function paint() {
    const { models } = app.store;
    const cards = cardsFor(models.slice(0, limit));
    cards.forEach((card, i) => card.paint(models[i]));
    arrange(element, [
      ...cards.map((card) => card.element),
      ...(models.length > limit ? [more] : []),
    ]);
    element.hidden = !models.length;
  }
  return { element, paint };
}
