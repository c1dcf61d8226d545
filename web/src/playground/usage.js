// What a response cost: its speed, and a figure with a small plot for each resource.

import { h } from "../ui/dom.js";
import {
  formatBytes,
  formatCount,
  formatDuration,
  formatJoules,
  formatNumber,
  formatPercent,
} from "../ui/format.js";
import { smallPlot } from "../ui/small_plot.js";
import { button, reason, swatch, tiles } from "../ui/widgets.js";

/** @import { App } from "../ui/app.js" */
/** @import { Range } from "../ui/view.js" */
/** @import { Timing, Usage } from "./response.js" */

const PLOT_POINTS = 96;

/** @param {Timing} timing @param {Usage | null} usage */
export function speedTiles(timing, usage) {
  const about = timing.tokens_estimated ? "≈ " : "";
  const firstToken = timing.first_token_ms === null ? null : timing.first_token_ms / 1e3;
  return tiles(
    ["First token", formatDuration(firstToken)],
    ["Tokens a second", (timing.tokens_per_s ? about : "") + formatNumber(timing.tokens_per_s)],
    ["Tokens", (timing.tokens ? about : "") + formatCount(timing.tokens)],
    ["Took", formatDuration((timing.end_ns - timing.start_ns) / 1e9)],
    typeof usage?.joules_per_token === "number" && [
      "Energy a token",
      (usage.joules_estimated ? "≈ " : "") + formatJoules(usage.joules_per_token),
    ],
  );
}

/** Where it lies in the page's recording, if it is there. @param {App} app @param {Timing} timing @param {Usage} usage */
export function rangeOf({ source, store }, timing, usage) {
  if (!usage.recording || usage.recording !== source.recording || !store.about) return null;
  const range = { from: store.timeOfClock(timing.start_ns), to: store.timeOfClock(timing.end_ns) };
  return range.from >= store.start && range.to <= store.end ? range : null;
}

/** @param {App} app @param {string} key @param {Range} range */
function plotOf({ store }, key, { from, to }) {
  const resource = store.resources.find((one) => one.key === key);
  const own = resource?.series.filter((series) => series.isOwn) ?? [];
  const shown = own.length ? own : (resource?.series ?? []);
  if (!resource || !shown.length) return null;
  return smallPlot(
    shown.map((series) => ({ values: series.plot(from, to, PLOT_POINTS).mean, color: key })),
    { label: `${resource.title} during the response`, top: resource.unit === "%" ? 100 : 0 },
  );
}

/** @typedef {{key: string, title: string, figure?: string, detail: string}} Meter */

/** @param {Usage} usage @param {RegExp} about @param {string} otherwise */
function whyNot(usage, about, otherwise) {
  const told = usage.unavailable.find(({ what }) => about.test(what));
  return reason(told?.why ?? otherwise);
}

/** @param {Usage} usage @param {"gpu" | "npu"} kind @returns {Meter[]} */
function deviceMeters(usage, kind) {
  const title = kind.toUpperCase();
  const devices = usage.devices.filter((device) => device.kind === kind);
  if (!devices.length) {
    const detail = whyNot(usage, /^accelerators$|^devices/, `no ${title} was found`);
    return [{ key: kind, title, detail }];
  }
  return devices.map(({ name, scope, utilization_percent: busy, memory_used_bytes: memory }) => {
    if (!busy) {
      const told = usage.unavailable.find(({ what }) => what.includes(name));
      return { key: kind, title, detail: reason(told?.why ?? `${name} gave no reading in time`) };
    }
    const whose = scope === "device" ? `all of ${name}` : name;
    const held = memory ? `, ${formatBytes(memory.max)}` : "";
    return { key: kind, title, figure: formatPercent(busy.mean), detail: whose + held };
  });
}

/** @param {Usage} usage @returns {Meter[]} */
function metersOf(usage) {
  const { cpu_percent: cpu, rss_bytes: memory } = usage;
  return [
    {
      key: "cpu",
      title: "CPU",
      figure: cpu ? formatPercent(cpu.mean) : undefined,
      detail: cpu
        ? `of one core, ${formatDuration(usage.cpu_seconds)} in all`
        : whyNot(usage, /^cpu$/, "it was not read"),
    },
    ...deviceMeters(usage, "gpu"),
    ...deviceMeters(usage, "npu"),
    {
      key: "memory",
      title: "Memory",
      figure: memory ? formatBytes(memory.max) : undefined,
      detail: memory ? "resident, at its peak" : whyNot(usage, /^memory$/, "it was not read"),
    },
  ];
}

/** @param {App} app @param {Usage} usage @param {Range | null} range */
export function usageParts(app, usage, range) {
  if (!usage.recording) {
    const [{ why, fix }] = usage.unavailable;
    return [h("p", { class: "muted" }, `No resource usage. ${reason(why, fix)}`)];
  }
  const meters = metersOf(usage).map(({ key, title, figure, detail }) =>
    h(
      "div",
      { class: "meter", role: "group", "aria-label": title },
      h(
        "div",
        { class: "row" },
        h("span", { class: "grow" }, swatch(key), title),
        h("strong", { class: figure ? "number" : "muted" }, figure ?? "unavailable"),
      ),
      figure && range && plotOf(app, key, range),
      h("p", { class: "muted" }, detail),
    ),
  );
  const noEnergy = usage.joules === null && whyNot(usage, /^energy$/, "it was not read");
  const notes = [...usage.notes, ...(noEnergy ? [`No energy figure. ${noEnergy}`] : [])];
  return [
    h("div", { class: "meters" }, ...meters),
    h(
      "div",
      { class: "row" },
      h("p", { class: "muted grow" }, notes.join(" ")),
      range && button("Show on the timeline", () => app.showRange(range)),
    ),
  ];
}
