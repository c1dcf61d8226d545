// The script inside `export --format flamegraph`, whose SVG src/export/flamegraph.c writes.
// It is embedded as it is, and is no part of the dashboard's bundle.

/** @typedef {{ box: SVGElement, name: string, depth: number, start: number, size: number }} Box */

(() => {
  const SLACK = 1e-9;
  const element = (/** @type {string} */ id) =>
    /** @type {HTMLElement} */ (document.getElementById(id));
  const search = /** @type {HTMLInputElement} */ (element("search"));

  /** Each comes before its callees, and after the frames to its left. @type {Box[]} */
  const frames = [...element("frames").querySelectorAll("svg")].map((box) => ({
    box,
    name: box.querySelector("text")?.textContent ?? "",
    depth: Number(box.dataset.depth),
    start: Number(box.dataset.start),
    size: Number(box.dataset.size),
  }));
  let zoomed = frames[0];
  let focused = frames[0];

  const overlap = (/** @type {Box} */ a, /** @type {Box} */ b) =>
    Math.min(a.start + a.size, b.start + b.size) - Math.max(a.start, b.start) > SLACK;

  function zoom(/** @type {Box} */ target) {
    zoomed = target;
    for (const frame of frames) {
      const isCaller = frame.depth < target.depth;
      const left = isCaller ? 0 : (frame.start - target.start) / target.size;
      frame.box.setAttribute("x", `${100 * left}%`);
      frame.box.setAttribute("width", `${isCaller ? 100 : (100 * frame.size) / target.size}%`);
      frame.box.classList.toggle("caller", isCaller);
      frame.box.classList.toggle("hidden", !overlap(frame, target));
    }
    element("reset").hidden = target === frames[0];
  }

  function highlight() {
    const wanted = search.value.toLowerCase();
    let share = 0;
    let countedTo = 0;
    for (const frame of frames) {
      const matches = wanted !== "" && frame.depth > 0 && frame.name.toLowerCase().includes(wanted);
      frame.box.classList.toggle("match", matches);
      // A match inside another adds no time.
      if (matches && frame.start >= countedTo - SLACK) {
        share += frame.size;
        countedTo = frame.start + frame.size;
      }
    }
    element("matched").textContent = wanted ? `${(100 * share).toFixed(1)}% matched` : "";
  }

  function describe(/** @type {Box} */ frame) {
    element("details").textContent = frame.box.querySelector("title")?.textContent ?? "";
  }

  function focus(/** @type {Box} */ frame) {
    focused.box.setAttribute("tabindex", "-1");
    focused = frame;
    frame.box.setAttribute("tabindex", "0");
    frame.box.focus();
    describe(frame);
  }

  /** @returns {Box | undefined} */
  function neighbour(/** @type {string} */ key) {
    const row = (/** @type {number} */ step) =>
      frames.filter((frame) => frame.depth === focused.depth + step && overlap(frame, zoomed));
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const level = row(0);
      return level[level.indexOf(focused) + (key === "ArrowLeft" ? -1 : 1)];
    }
    if (key !== "ArrowUp" && key !== "ArrowDown") return undefined;
    const joined = row(key === "ArrowDown" ? 1 : -1).filter((frame) => overlap(frame, focused));
    return joined.sort((a, b) => b.size - a.size)[0];
  }

  for (const frame of frames) {
    frame.box.addEventListener("mouseenter", () => describe(frame));
    frame.box.addEventListener("click", () => {
      zoom(frame);
      focus(frame);
    });
  }
  search.addEventListener("input", highlight);
  element("reset").addEventListener("click", () => zoom(frames[0]));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      search.value = "";
      highlight();
      zoom(frames[0]);
      return;
    }
    if (event.target instanceof HTMLElement || event.ctrlKey || event.metaKey || event.altKey)
      return;
    const next = neighbour(event.key);
    if (next) focus(next);
    else if (event.key === "Enter") zoom(focused);
    else if (event.key === "/") search.focus();
    else return;
    event.preventDefault();
  });
  focused.box.setAttribute("tabindex", "0");
  element("controls").hidden = false;
})();
