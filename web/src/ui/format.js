// Figures in words. What is not known (null or NaN) is a dash, never 0.

export const UNKNOWN = "–";

/** @typedef {number | null | undefined} Figure */

/**
 * @param {(value: number) => string} write
 * @returns {(value: Figure) => string}
 */
const known = (write) => (value) =>
  typeof value === "number" && Number.isFinite(value) ? write(value) : UNKNOWN;

/** Three significant digits, or all of those before the point. @param {number} value */
function digits(value) {
  const size = Math.abs(value);
  return value === 0 ? "0" : value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

export const formatNumber = known(digits);
/** toLocaleString takes milliseconds of each frame. */
export const formatCount = known((value) => value.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ","));
export const formatPercent = known(
  (value) => `${value.toFixed(value === 0 || value >= 99.95 ? 0 : 1)}%`,
);

export const formatBytes = known((bytes) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let power = 0;
  while (power < units.length - 1 && Math.abs(bytes) >= 1000 * 1024 ** power) power++;
  return `${power ? digits(bytes / 1024 ** power) : Math.round(bytes)} ${units[power]}`;
});

export const formatByteRate = known((rate) => `${formatBytes(rate)}/s`);

/** @param {string} unit */
const metric = (unit) =>
  known((value) =>
    value && Math.abs(value) < 1 ? `${digits(value * 1e3)} m${unit}` : `${digits(value)} ${unit}`,
  );

export const formatWatts = metric("W");
export const formatJoules = metric("J");

/** A length of time, given in seconds. */
export const formatDuration = known((seconds) => {
  if (seconds === 0) return "0 ms";
  if (seconds < 0.9995e-3) return `${digits(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${digits(seconds * 1e3)} ms`;
  if (seconds < 119.5) return `${digits(seconds)} s`;
  const whole = Math.round(seconds);
  if (whole >= 3600) return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
  return `${Math.floor(whole / 60)} min${whole % 60 ? ` ${whole % 60} s` : ""}`;
});

export const formatMs = known((ms) => formatDuration(ms / 1000));

/** For each unit that a plot can have. */
export const FORMATS = {
  "%": formatPercent,
  bytes: formatBytes,
  "bytes/s": formatByteRate,
  W: formatWatts,
  "°C": known((value) => `${value.toFixed(0)} °C`),
  ms: formatMs,
  Hz: known((value) => `${value.toFixed(0)} Hz`),
};

/**
 * A moment, as [hours:]minutes:seconds from the recording's start.
 * @param {number} seconds
 * @param {number} [resolution] in seconds; decides the number of decimals
 */
export function formatMoment(seconds, resolution = 1e-3) {
  const decimals = Math.min(9, Math.max(0, Math.ceil(-Math.log10(resolution) - 1e-9)));
  const [text, fraction] = Math.abs(seconds).toFixed(decimals).split(".");
  const whole = Number(text);
  const padded = (/** @type {number} */ value) => String(Math.floor(value) % 60).padStart(2, "0");
  const minutes =
    whole >= 3600 ? `${Math.floor(whole / 3600)}:${padded(whole / 60)}` : Math.floor(whole / 60);
  const sign = seconds <= -(10 ** -decimals) / 2 ? "-" : "";
  return `${sign}${minutes}:${padded(whole)}${fraction ? `.${fraction}` : ""}`;
}

/**
 * @param {number} count
 * @param {string} noun one whose plural ends in s
 */
export const formatCounted = (count, noun) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** "CUDAExecutionProvider,CPUExecutionProvider" as ["CUDA", "CPU"]. @param {string} providers */
export const providerNames = (providers) =>
  providers
    .split(",")
    .filter(Boolean)
    .map((name) => name.replace(/ExecutionProvider$/, ""));
