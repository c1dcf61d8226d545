import { h, setText } from "../dom.js";
import { formatMoment } from "../format.js";
import { themed } from "../theme.js";
import { blankContext } from "./canvas.js";

const HEIGHT = 26;

/** The time axis that all tracks share. Its head tells what the legends show. */
export function createAxis() {
  const canvas = h("canvas", { "aria-hidden": "true" });
  const head = h("div", { class: "track-head number", "data-testid": "cursor-time" });
  const body = h("div", { class: "track-body" }, canvas);
  return {
    element: h("div", { class: "track axis" }, head, body),
    body,

    /** @param {import("./canvas.js").Frame} frame */
    draw(frame) {
      const context = blankContext(canvas, frame.width, HEIGHT);
      for (const tick of frame.ticks) {
        const x = Math.round(frame.x(tick));
        const label = formatMoment(tick, frame.tickStep);
        context.fillStyle = themed("border");
        context.fillRect(x, 6, 1, HEIGHT);
        context.fillStyle = themed("muted");
        if (x + 5 + context.measureText(label).width <= frame.width)
          context.fillText(label, x + 5, HEIGHT / 2);
      }
    },

    /**
     * @param {import("./canvas.js").Frame} frame
     * @param {import("../view.js").View} view
     */
    showReading(frame, { cursor, live, following }) {
      const otherwise = live && following ? "Values now" : "Means in view";
      setText(
        head,
        cursor === null ? otherwise : `Values at ${formatMoment(cursor, frame.secondsPerPixel)}`,
      );
    },
  };
}
