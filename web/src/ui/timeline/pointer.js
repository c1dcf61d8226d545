// What the mouse, a trackpad or a finger does over the tracks.

import { fill, h } from "../dom.js";
import { formatDuration } from "../format.js";
import { spanTitle } from "../spans.js";
import { clamp } from "../view.js";
import { followDrag } from "./drag.js";

/** @import { Mark, Span } from "../../data/index.js" */
/** @import { View } from "../view.js" */

/** @typedef {{title: string, detail: string}} Tip */

/** A wheel that is already scrolling the page goes on doing so as the tracks pass under it. */
const SCROLL_LINGERS_MS = 400;
const PIXELS_A_LINE = 33;

/** @param {Event} event @param {string} selector */
const isOver = ({ target }, selector) =>
  target instanceof Element && target.closest(selector) !== null;
const isOverTime = (/** @type {Event} */ event) => isOver(event, ".track-body");
/** Words can be selected and links pressed, as anywhere else. */
const isOverDrawing = (/** @type {Event} */ event) =>
  isOverTime(event) && !isOver(event, ".missing, .heading");

/** @param {Span | Mark} span @returns {Tip} */
const tipOf = (span) => ({
  title: `${spanTitle(span)} · ${formatDuration(span.end - span.start)}`,
  detail: "session" in span ? span.error || span.inputs : span.name,
});

function createTooltip() {
  const element = document.body.appendChild(
    h("div", { class: "tooltip", role: "tooltip", hidden: true }),
  );
  /**
   * @param {Tip | null} tip
   * @param {MouseEvent} event
   */
  return (tip, { clientX, clientY }) => {
    element.hidden = !tip;
    if (!tip) return;
    const { title, detail } = tip;
    fill(
      element,
      h("strong", {}, title),
      detail && h("div", { class: "muted" }, detail.slice(0, 200)),
    );
    element.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - element.offsetWidth - 20))}px`;
    element.style.top = `${Math.min(clientY + 18, innerHeight - element.offsetHeight - 4)}px`;
  };
}

/**
 * @param {HTMLElement} tracks
 * @param {HTMLElement} ruler spans the width that stands for the view
 * @param {View} view
 * @param {(event: MouseEvent) => Span | Mark | null} spanUnder
 * @param {(event: MouseEvent) => Tip | null} tipUnder for what is not a span
 * @returns {() => void} to call when the view has moved under a pointer that has not
 */
export function listenToPointer(tracks, ruler, view, spanUnder, tipUnder) {
  const showTooltip = createTooltip();
  let scrolledAt = -Infinity;
  /** @type {MouseEvent | null} */
  let hover = null;
  /** The cursor as this last set it, since the keyboard can move it too. @type {number | null} */
  let cursor = null;

  /** @param {MouseEvent} event */
  function timeOf({ clientX }) {
    const { left, width } = ruler.getBoundingClientRect();
    return view.from + clamp((clientX - left) / width, 0, 1) * view.width;
  }

  /** @param {MouseEvent} event @param {boolean} isInside */
  function track(event, isInside) {
    hover = isInside ? event : null;
    const span = isInside && !event.buttons ? spanUnder(event) : null;
    const tip = isInside && !event.buttons ? tipUnder(event) : null;
    showTooltip(tip ?? (span && tipOf(span)), event);
    tracks.classList.toggle("pointing", span !== null);
    view.setCursor((cursor = isInside ? timeOf(event) : null));
  }

  /** @param {PointerEvent} press */
  function startPanning(press) {
    const { from, width } = view;
    const perPixel = width / ruler.clientWidth;
    followDrag(press, {
      move: ({ clientX }) => view.pan(from - (clientX - press.clientX) * perPixel - view.from),
    });
  }

  /** @param {PointerEvent} press */
  function startSelecting(press) {
    // Taken now, since a live view moves on before the button is let go.
    const [anchor, span] = [timeOf(press), spanUnder(press)];
    followDrag(press, {
      move: (event) => view.select(anchor, timeOf(event)),
      click: () => (span ? view.pick(span) : view.dismiss()),
    });
  }

  /** @param {WheelEvent} event */
  function turnWheel(event) {
    if (!isOverTime(event) || (!event.ctrlKey && event.timeStamp - scrolledAt < SCROLL_LINGERS_MS))
      return;
    event.preventDefault();
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_A_LINE;
    const [dx, dy] = [event.deltaX * scale, event.deltaY * scale];
    if (event.shiftKey || Math.abs(dx) > Math.abs(dy))
      view.pan(((dx || dy) * view.width) / ruler.clientWidth);
    // A pinch arrives as small turns with Ctrl held.
    else view.zoom(2 ** clamp(dy / (event.ctrlKey ? 60 : 200), -1, 1), timeOf(event));
    showTooltip(null, event);
  }

  addEventListener("scroll", (event) => (scrolledAt = event.timeStamp), { passive: true });
  tracks.addEventListener("wheel", turnWheel, { passive: false });
  tracks.addEventListener("pointermove", (event) => track(event, isOverTime(event)));
  tracks.addEventListener("pointerleave", (event) => track(event, false));
  tracks.addEventListener("pointerdown", (press) => {
    if (!isOverDrawing(press) || press.button > 1) return;
    if (press.button) press.preventDefault();
    const isOnAxis = ruler.contains(/** @type {Node} */ (press.target));
    if (press.button || press.shiftKey || isOnAxis) startPanning(press);
    else startSelecting(press);
  });
  tracks.addEventListener("dblclick", (event) => {
    if (!isOverDrawing(event)) return;
    const span = spanUnder(event);
    if (span) view.jumpTo(span);
    else view.setWidth(Infinity);
  });

  return () => {
    if (hover && view.cursor === cursor) view.cursor = cursor = timeOf(hover);
  };
}
