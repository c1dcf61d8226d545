// Which operators took the time: of a model, and of one inference.

import { rankOperators, rankOperatorsOf } from "../../data/index.js";
import { h, refill, setText } from "../dom.js";
import {
  formatCount,
  formatCounted,
  formatMs,
  formatPercent,
  providerNames,
  UNKNOWN,
} from "../format.js";
import { tintedSwatch } from "../tints.js";
import { notice, rowName, section, table } from "../widgets.js";

/** @import { Model, Ranked, Ranking, Span, Store } from "../../data/index.js" */

const FIRST_SHOWN = 8;
const SHOWN_OF_A_RUN = 5;
const CPU = "CPUExecutionProvider";

/** @param {Ranked} row */
const providerOf = ({ provider }) => providerNames(provider)[0] ?? UNKNOWN;

/** @param {number} ms @param {Ranking} ranking */
const shareOf = (ms, ranking) => formatPercent((100 * ms) / ranking.ms);

/** @param {Ranked} row */
function nameOf({ name, type }) {
  const element = rowName(name || type || "Unnamed", tintedSwatch(type));
  if (name) element.title = `${name} (${type})`;
  return element;
}

/** @param {Ranked} row */
const providerCell = (row) => h("div", { class: "clipped", title: row.provider }, providerOf(row));

/** @param {string} title @param {Ranked[]} rows @param {Ranking} ranking */
const fullTable = (title, rows, ranking) =>
  table(
    [title, "provider", "calls", "time", "share"],
    rows.map((row) => [
      nameOf(row),
      providerCell(row),
      formatCount(row.calls),
      formatMs(row.ms),
      shareOf(row.ms, ranking),
    ]),
  );

/** @param {Model} model @param {Ranking} ranking */
function fallbackNotice({ providers }, ranking) {
  const wanted = [...providers, ...ranking.providers.map(({ provider }) => provider)].find(
    (provider) => provider && provider !== CPU,
  );
  const nodes = ranking.nodes.filter(({ provider }) => provider === CPU);
  if (!wanted || !nodes.length) return null;
  const ms = nodes.reduce((sum, node) => sum + node.ms, 0);
  return notice(
    "warning",
    `${formatCounted(nodes.length, "node")} ran on the CPU and not on ${providerNames(wanted)[0]}, ` +
      `taking ${shareOf(ms, ranking)} of the operators' time`,
  );
}

/** @param {Store} store @param {Model} model */
function profileNotices({ notes }, { sessions }) {
  const ids = new Set(sessions.map(({ id }) => id));
  const lacks = notes.filter(({ kind, value }) => kind === "profile_incomplete" && ids.has(value));
  return [...new Set(lacks.map(({ text }) => text))].map((text) =>
    notice("warning", `the profile is incomplete: ${text}`),
  );
}

/** @param {Ranking} ranking */
function gistOf(ranking) {
  if (!ranking.nodes.length) return "No profiled run began in this range.";
  const providers = ranking.providers.map(
    (row) => `${providerOf(row)} ${shareOf(row.ms, ranking)}`,
  );
  const runs = formatCounted(ranking.runs, "profiled run");
  return `${formatMs(ranking.ms)} in ${runs}: ${providers.join(", ")}. Profiling slows these runs.`;
}

/** The part of a model's card. */
export function createOperatorRanking() {
  const gist = h("p", { class: "muted" });
  const notices = h("div", { class: "stack tight" });
  const tables = h("div", { class: "rankings" });
  let limit = FIRST_SHOWN;
  /** @type {Ranking | null} */
  let ranking = null;
  function showMore() {
    limit *= 4;
    paintTables();
  }
  const more = h("button", { type: "button", class: "link", onclick: showMore }, "Show more");
  const element = section("Operators", gist, notices, tables, h("div", {}, more));

  function paintTables() {
    if (!ranking) return;
    const { types, nodes } = ranking;
    tables.hidden = !nodes.length;
    more.hidden = nodes.length <= limit;
    refill(
      tables,
      h("div", {}, fullTable("Type", types.slice(0, limit), ranking)),
      h("div", {}, fullTable("Node", nodes.slice(0, limit), ranking)),
    );
  }

  /** @param {Store} store @param {Model} model @param {number} from @param {number} to */
  function paint(store, model, from, to) {
    const lacks = profileNotices(store, model);
    element.hidden = !lacks.length && !model.sessions.some(({ operators }) => operators);
    if (element.hidden) return;
    ranking = rankOperators(model.sessions, from, to);
    setText(gist, gistOf(ranking));
    refill(notices, fallbackNotice(model, ranking), ...lacks);
    notices.hidden = !notices.firstChild;
    paintTables();
  }
  return { element, paint };
}

/** The part of an inference's details. @param {Span} span */
export function operatorsSection(span) {
  const ranking = rankOperatorsOf(span);
  if (!ranking) return null;
  if (!ranking.nodes.length)
    return section("Operators", h("p", { class: "muted" }, "This run is not in the profile."));
  /** @param {string} title @param {Ranked[]} rows */
  const brief = (title, rows) =>
    table(
      [title, "provider", "time"],
      rows
        .slice(0, SHOWN_OF_A_RUN)
        .map((row) => [nameOf(row), providerCell(row), formatMs(row.ms)]),
    );
  const calls = ranking.nodes.reduce((sum, node) => sum + node.calls, 0);
  return section(
    "Operators",
    brief("Type", ranking.types),
    brief("Node", ranking.nodes),
    h(
      "p",
      { class: "footnote" },
      `${formatCounted(calls, "operator")} took ${formatMs(ranking.ms)}.`,
    ),
  );
}
