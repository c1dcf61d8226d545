// Which tracks make up each plot, and why a plot has none.

/** @import { Series, Unit } from "./series.js" */
/** @import { Store } from "./store.js" */
/** @import { Track } from "./track.js" */

/**
 * @typedef {object} Resource
 * @property {"cpu" | "gpu" | "npu" | "memory" | "device-memory"
 *   | "io" | "power" | "temperature" | "cores" | "threads"} key
 * @property {string} title
 * @property {Unit} unit
 * @property {string} note what the unit means, or ""
 * @property {Series[]} series the program's own first; threads come busiest first
 * @property {{why: string, fix: string} | null} unavailable set if there is no series
 */

/** @typedef {{store: Store, tracks: Track[]}} Scene the tracks that have samples */

/** @param {Track} track @param {string} scope @param {string} name */
function isWhole({ definition }, scope, name) {
  return definition.scope === scope && definition.name === name && !definition.instance;
}

/** @param {Store} store @param {Track} track @param {Unit} unit @param {string} label */
function line(store, track, unit, label, limit = Infinity) {
  return Object.assign(store.seriesOf(track, unit), { label, limit });
}

/**
 * @param {Scene} scene @param {Unit} unit @param {string[][]} wanted scope, name and label of each
 */
function named({ store, tracks }, unit, wanted, limit = Infinity) {
  return wanted.flatMap(([scope, name, label]) =>
    tracks
      .filter((track) => isWhole(track, scope, name))
      .map((track) => line(store, track, unit, label, limit)),
  );
}

/**
 * For each device of those kinds: the program's share, then the whole.
 * @param {Scene} scene @param {Unit} unit @param {string[] | null} kinds
 * @param {string[]} names tracks that would do, best first
 */
function ofDevices({ store, tracks }, unit, kinds, names) {
  const devices = store.devices.filter((device) => !kinds || kinds.includes(device.kind));
  return devices.flatMap((device) => {
    const own = tracks.filter((track) => track.isOfDevice && track.definition.device === device.id);
    const hasTwin = devices.some((other) => other !== device && other.name === device.name);
    const name = hasTwin ? `${device.name} (${device.key})` : device.name;
    return ["device_share", "device"].flatMap((scope) => {
      const [track] = names.flatMap((metric) => own.filter((one) => isWhole(one, scope, metric)));
      const label = scope === "device" ? name : `Program on ${name}`;
      return track ? [line(store, track, unit, label, unit === "%" ? 100 : Infinity)] : [];
    });
  });
}

/** @param {Scene} scene */
function ofCores({ store, tracks }) {
  return tracks
    .filter(({ definition: d }) => d.scope === "system" && d.name === "cpu_time" && d.instance)
    .map((track) => line(store, track, "%", `CPU ${track.definition.instance}`, 100));
}

/** @param {Scene} scene */
function ofThreads({ store, tracks }) {
  /** @param {Track} track */
  const growth = ({ samples }) =>
    samples.columns.value[samples.length - 1] - samples.columns.value[0];
  return tracks
    .filter((track) => isWhole(track, "thread", "cpu_time"))
    .sort((a, b) => growth(b) - growth(a))
    .map((track) => {
      const { pid, tid } = track.definition;
      return line(store, track, "%", `${store.threadName(pid, tid) || "Thread"} (${tid})`, 100);
    });
}

/** @param {Store} store @param {RegExp} about @param {string} otherwise */
function reason(store, about, otherwise) {
  const told = store.unavailable.find(({ what }) => about.test(what));
  if (told) return { why: told.why, fix: told.fix };
  return { why: store.about ? otherwise : "nothing has been recorded yet", fix: "" };
}

/** @param {Store} store @param {string[]} kinds */
function whyNoDevice(store, kinds) {
  const words = kinds.join(" or ").toUpperCase();
  const device = store.devices.find(({ kind }) => kinds.includes(kind));
  if (!device) {
    const otherwise = store.devices.length ? `no ${words} was found` : `no ${words} was recorded`;
    return reason(store, /^accelerators$|^devices|^some devices$/, otherwise);
  }
  const told = store.unavailable.find(({ what }) => what.includes(device.name));
  return {
    why: told?.why ?? `the driver of ${device.name} gave no such figure`,
    fix: told?.fix ?? "",
  };
}

/** Every plot, in the order to show them. @param {Store} store @returns {Resource[]} */
export function listResources(store) {
  const scene = { store, tracks: [...store.tracks.values()].filter((one) => one.samples.length) };
  const cores = store.about?.cpu_count ?? -1;
  const accelerators = ["gpu", "npu"];
  const unread = (/** @type {RegExp} */ about) => reason(store, about, "it was not recorded");
  /**
   * @param {Resource["key"]} key @param {string} title @param {Unit} unit @param {Series[]} series
   * @param {() => {why: string, fix: string}} whyNot @returns {Resource}
   */
  const resource = (key, title, unit, series, whyNot, note = "") => {
    return { key, title, unit, note, series, unavailable: series.length ? null : whyNot() };
  };
  /** @param {"gpu" | "npu"} kind */
  const accelerator = (kind) => {
    const series = ofDevices(scene, "%", [kind], ["utilization", "busy_time"]);
    const whyNot = () => whyNoDevice(store, [kind]);
    return resource(kind, kind.toUpperCase(), "%", series, whyNot, "of the busiest engine");
  };
  const cpu = [
    ["target", "cpu_time", "Program"],
    ["system", "cpu_time", "Whole machine"],
  ];
  const io = [
    ["target", "io_read", "Read"],
    ["target", "io_write", "Written"],
    ["target", "disk_read", "Read from disk"],
    ["target", "disk_write", "Written to disk"],
  ];
  const cpuSeries = named(scene, "%", cpu, cores > 0 ? 100 * cores : Infinity);
  const memory = named(scene, "bytes", [["target", "rss", "Program (RSS)"]]);
  const deviceMemory = ofDevices(scene, "bytes", accelerators, [
    "memory_used",
    "shared_memory_used",
  ]);
  const power = ofDevices(scene, "W", null, ["power", "energy"]);
  const temperature = ofDevices(scene, "°C", null, ["temperature"]);
  const noAccelerator = () => whyNoDevice(store, accelerators);
  return [
    resource("cpu", "CPU", "%", cpuSeries, () => unread(/^CPU time|^process/), "100% is one core"),
    accelerator("gpu"),
    accelerator("npu"),
    resource("memory", "Memory", "bytes", memory, () => unread(/memory|^process/)),
    resource("device-memory", "Device memory", "bytes", deviceMemory, noAccelerator),
    resource("io", "I/O", "bytes/s", named(scene, "bytes/s", io), () => unread(/I\/O|^process/)),
    resource("power", "Power", "W", power, () => unread(/^energy$/)),
    resource("temperature", "Temperature", "°C", temperature, noAccelerator),
    resource("cores", "Cores", "%", ofCores(scene), () => unread(/^system/)),
    resource("threads", "Threads", "%", ofThreads(scene), () => unread(/^threads$|^CPU time/)),
  ];
}
