// Runs in the dashboard's page before its own script, and times it by what it tells screen readers.
/* global document, dispatchEvent, KeyboardEvent, MutationObserver, requestAnimationFrame */

const PATIENCE_MS = 60000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Called while a frame is prepared, it resolves once the page has painted that frame. */
function painted() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => (port1.onmessage = resolve));
}

function inferencesInView() {
  const labels = [...document.querySelectorAll("canvas")].map((canvas) => canvas.ariaLabel ?? "");
  const counts = labels.map((label) => /^([\d,]+) inferences? in view/.exec(label)?.[1] ?? "0");
  return counts.reduce((sum, count) => sum + Number(count.replaceAll(",", "")), 0);
}

const frames = [];

new MutationObserver(async () => {
  const count = inferencesInView();
  await painted();
  frames.push({ count, sinceNavigationMs: performance.now(), wallMs: Date.now() });
}).observe(document, { subtree: true, attributeFilter: ["data-from"] });

globalThis.probe = {
  frames,

  /** Milliseconds from the navigation to the first frame with that many inferences. */
  async shown(count) {
    while (performance.now() < PATIENCE_MS) {
      const frame = frames.find((one) => one.count >= count);
      if (frame) return frame.sinceNavigationMs;
      await sleep(50);
    }
    throw new Error(`the page never showed ${count} inferences`);
  },

  /** Milliseconds from a key to its frame. The pause lets the panels refresh with each step. */
  async press(key) {
    await sleep(200);
    const [start, before] = [performance.now(), frames.length];
    dispatchEvent(new KeyboardEvent("keydown", { key }));
    await new Promise(requestAnimationFrame);
    await painted();
    await sleep(0);
    if (frames.length === before) throw new Error(`the key ${key} drew nothing`);
    return frames[before].sinceNavigationMs - start;
  },
};
