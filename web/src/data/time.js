// Times are stored as whole nanoseconds since the recording began, which a double holds exactly for
// 104 days. The page speaks in seconds.

export const NS_PER_MS = 1e6;
export const NS_PER_S = 1e9;

/** @param {number} seconds */
export const toNs = (seconds) => Math.round(seconds * NS_PER_S);

/** @param {number} ns */
export const toSeconds = (ns) => ns / NS_PER_S;

/** @param {number} ns negative if unknown */
export const toMsIfKnown = (ns) => (ns >= 0 ? ns / NS_PER_MS : null);
