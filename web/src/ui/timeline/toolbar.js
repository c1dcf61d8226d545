// The buttons above the timeline.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { iconButton } from "../widgets.js";
import { OPTIONAL_PLOTS } from "./tracks.js";

/** @import { App } from "../app.js" */
/** @import { TrackList } from "./tracks.js" */

const WIDTHS = { "5 s": 5, "30 s": 30, "2 min": 120, "10 min": 600, All: Infinity };

/**
 * @param {App} app
 * @param {TrackList} tracks
 */
export function createToolbar({ view }, tracks) {
  const follow = h("button", {
    type: "button",
    class: "button follow",
    onclick: () => view.follow(!view.following),
  });
  const widths = Object.entries(WIDTHS).map(([name, seconds]) => ({
    seconds,
    button: h("button", { type: "button", onclick: () => view.setWidth(seconds) }, name),
  }));
  const chips = Object.entries(OPTIONAL_PLOTS).map(([key, name]) => ({
    key,
    button: h("button", { type: "button", class: "chip", onclick: () => tracks.toggle(key) }, name),
  }));
  const element = h(
    "div",
    { class: "toolbar" },
    follow,
    h(
      "div",
      { class: "segmented", role: "group", "aria-label": "Time in view" },
      ...widths.map(({ button }) => button),
    ),
    h(
      "div",
      {},
      iconButton("minus", "Zoom out", () => view.zoom(2)),
      iconButton("plus", "Zoom in", () => view.zoom(0.5)),
    ),
    h(
      "div",
      { class: "chips", role: "group", "aria-label": "More plots" },
      ...chips.map(({ button }) => button),
    ),
  );

  function paint() {
    const word = view.following ? "Pause" : "Go live";
    follow.hidden = !view.live;
    if (follow.textContent !== word) fill(follow, icon(view.following ? "pause" : "play"), word);
    const held = view.bounds.to - view.bounds.from;
    const showsAll = view.live
      ? view.following && view.wanted === Infinity
      : view.width >= held * 0.999;
    for (const { seconds, button } of widths) {
      const isAll = seconds === Infinity;
      button.ariaPressed = String(
        isAll ? showsAll : !showsAll && Math.abs(view.width - seconds) < 1e-6,
      );
      button.hidden = !isAll && !view.live && seconds >= held;
    }
    for (const { key, button } of chips) button.ariaPressed = String(tracks.enabled.has(key));
  }
  return { element, paint };
}
