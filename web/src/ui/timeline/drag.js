const CLICK_SLACK = 4;

/**
 * Follows a pressed pointer until it is let go. One that barely moved was a click.
 * @param {PointerEvent} press
 * @param {{move: (event: PointerEvent) => void, click?: () => void}} handlers
 */
export function followDrag(press, { move, click }) {
  const ended = new AbortController();
  let moved = false;
  /**
   * @param {"pointermove" | "pointerup" | "pointercancel"} type
   * @param {(event: PointerEvent) => void} listener
   */
  const listen = (type, listener) =>
    addEventListener(type, (event) => event.pointerId === press.pointerId && listener(event), {
      signal: ended.signal,
    });

  listen("pointermove", (event) => {
    moved ||= Math.abs(event.clientX - press.clientX) >= CLICK_SLACK;
    if (moved) move(event);
  });
  listen("pointerup", () => {
    ended.abort();
    if (!moved) click?.();
  });
  listen("pointercancel", () => ended.abort());
}
