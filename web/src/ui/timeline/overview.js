// The whole recording in small, with a window on the part that the tracks show.

import { h, setText } from "../dom.js";
import { formatDuration } from "../format.js";
import { themed } from "../theme.js";
import { blankContext } from "./canvas.js";
import { followDrag } from "./drag.js";

/** @import { App } from "../app.js" */
/** @import { Frame } from "./canvas.js" */

const HEIGHT = 36;

/** @param {App} app */
export function createOverview(app) {
  const { view } = app;
  const canvas = h("canvas");
  const pane = h("div", { class: "overview-window" });
  const note = h("small", { class: "number", "data-testid": "extent" });
  const whole = () => ({
    from: view.bounds.from,
    width: Math.max(view.bounds.to, view.to) - view.bounds.from,
  });

  /** @param {PointerEvent} press */
  function onpointerdown(press) {
    if (press.button) return;
    const box = body.getBoundingClientRect();
    const { from, width } = whole();
    const timeOf = (/** @type {PointerEvent} */ { clientX }) =>
      from + ((clientX - box.left) / box.width) * width;
    const isOnPane = press.target === pane;
    const grip = isOnPane ? timeOf(press) - view.from : view.width / 2;
    const move = (/** @type {PointerEvent} */ event) => view.pan(timeOf(event) - grip - view.from);
    followDrag(press, { move, click: () => isOnPane || move(press) });
  }

  const body = h(
    "div",
    { class: "track-body", "aria-hidden": "true", onpointerdown },
    canvas,
    pane,
  );
  const head = h(
    "div",
    { class: "track-head" },
    h("h2", { class: "track-title" }, "Timeline"),
    note,
  );

  /** @param {Frame} frame */
  function draw(frame) {
    const { from, width } = whole();
    const held = view.bounds.to - from;
    setText(
      note,
      view.width < held * 0.999
        ? `${formatDuration(view.width)} of ${formatDuration(held)}`
        : `All ${formatDuration(held)}`,
    );
    pane.style.left = `${(100 * (view.from - from)) / width}%`;
    pane.style.width = `${(100 * view.width) / width}%`;

    const context = blankContext(canvas, frame.width, HEIGHT);
    const cpu = app.store.resources.find(({ key }) => key === "cpu")?.series[0];
    if (!cpu) return;
    const { mean } = cpu.plot(from, from + width, Math.ceil(frame.width / 2));
    const top = mean.reduce((most, value) => (value > most ? value : most), 100);
    context.fillStyle = `${themed("context")}90`;
    mean.forEach((value, i) =>
      context.fillRect(2 * i, HEIGHT - 2, 2, (-value / top) * (HEIGHT - 6)),
    );
  }

  return { element: h("div", { class: "track overview" }, head, body), draw };
}
