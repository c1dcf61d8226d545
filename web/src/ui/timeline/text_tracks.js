// Tracks that hold words.

import { h, refill, setText } from "../dom.js";
import { reason, swatch } from "../widgets.js";

/** @import { Track } from "./tracks.js" */

/** Stands where a plot would, and says why there is none. @implements {Track} */
export class MissingTrack {
  #body = h("p", { class: "track-body" });

  /** @param {{title: string, why: string, fix: string}} spec */
  constructor(spec) {
    this.spec = spec;
    const head = h("div", { class: "track-head" }, h("h2", { class: "track-title" }, spec.title));
    this.element = h(
      "section",
      { class: "track missing", "aria-label": spec.title },
      head,
      this.#body,
    );
  }

  draw() {
    setText(this.#body, reason(this.spec.why, this.spec.fix));
  }
}

/** Names the tracks below it. @implements {Track} */
export class HeadingTrack {
  #key = h("span", { class: "row" });
  #more = h(
    "button",
    { type: "button", class: "link", onclick: () => this.spec.showMore() },
    "Show more",
  );

  /** @param {{title: string, key: [string, string][], note: string, hasMore: boolean, showMore: () => void}} spec `key` has colours and their meanings */
  constructor(spec) {
    this.spec = spec;
    const head = h("div", { class: "track-head" }, h("h2", { class: "track-title" }, spec.title));
    this.element = h(
      "div",
      { class: "track heading" },
      head,
      h("div", { class: "track-body" }, this.#key, this.#more),
    );
  }

  draw() {
    const { key, note, hasMore } = this.spec;
    refill(
      this.#key,
      ...key.map(([color, name]) => h("span", {}, swatch(color), name)),
      note && h("span", {}, note),
    );
    this.#more.hidden = !hasMore;
  }
}
