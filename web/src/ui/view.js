// What the user is looking at. Times are seconds from the recording's start.

/** @import { Mark, Span } from "../data/index.js" */

/** @typedef {{from: number, to: number}} Range */

const NARROWEST = 2e-6;
const LIVE_WIDTH = 30;

/**
 * @param {number} value
 * @param {number} low wins where the two cross
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class View {
  from = 0;
  to = 1;
  /** What the store holds. @type {Range} */
  bounds = { from: 0, to: 1 };
  live = false;
  /** Whether the window moves along with a live recording's end. */
  following = true;
  /** The width that was asked for; Infinity is the whole recording. */
  wanted = Infinity;
  /** @type {number | null} */
  cursor = null;
  /** @type {Range | null} */
  selection = null;
  /** @type {Span | Mark | null} */
  picked = null;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  get width() {
    return this.to - this.from;
  }

  /** The picked span's range, or else the selection. @returns {Range | null} */
  get marked() {
    return this.picked ? { from: this.picked.start, to: this.picked.end } : this.selection;
  }

  /** For a new recording. */
  reset() {
    this.cursor = this.selection = this.picked = null;
    this.live = false;
    this.following = true;
    this.wanted = Infinity;
  }

  /**
   * Takes note of what the store now holds.
   * @param {Range} bounds
   * @param {boolean} live
   */
  track(bounds, live) {
    this.bounds = { from: bounds.from, to: Math.max(bounds.to, bounds.from + NARROWEST) };
    if (live !== this.live && this.following) this.wanted = live ? LIVE_WIDTH : Infinity;
    this.live = live;
    if (this.following) this.#place(Infinity, this.wanted);
    else if (this.from < bounds.from) this.#place(bounds.from, this.width);
  }

  /**
   * @param {number} from
   * @param {number} width
   */
  #place(from, width) {
    const held = this.bounds.to - this.bounds.from;
    // A young live recording fills its window from the left, so that the scale holds still.
    const widest =
      this.live && width !== Infinity ? Math.max(held, this.following ? width : this.width) : held;
    width = clamp(width, NARROWEST, widest);
    this.from = clamp(from, this.bounds.from, this.bounds.to - width);
    this.to = this.from + width;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    this.following = false;
    this.#place(from, to - from);
    this.wanted = this.width;
    this.#changed();
  }

  /** Shows a range with some room around it. @param {Range} range */
  frame({ from, to }, room = 0.05) {
    const margin = Math.max((to - from) * room, NARROWEST);
    this.show(from - margin, to + margin);
  }

  /** Keeps following, or else keeps the middle where it is. @param {number} width */
  setWidth(width) {
    const middle = (this.from + this.to) / 2;
    if (width === Infinity) this.following = true;
    this.wanted = width;
    this.#place(this.following ? Infinity : middle - width / 2, width);
    this.#changed();
  }

  /**
   * @param {number} factor below 1 zooms in
   * @param {number} [anchor] the time that stays in place
   */
  zoom(factor, anchor) {
    const width = Math.max(NARROWEST, this.width * factor);
    const isFollowing = this.live && this.following;
    if (isFollowing && (anchor === undefined || factor > 1)) {
      const held = this.bounds.to - this.bounds.from;
      this.setWidth(Math.min(width, Math.max(held, this.width, LIVE_WIDTH)));
      return;
    }
    anchor ??= this.#focus();
    const from = anchor - (anchor - this.from) * (width / this.width);
    this.show(from, from + width);
  }

  /** What a zoom by key closes in on. */
  #focus() {
    const { marked } = this;
    const times = [this.cursor, marked && (marked.from + marked.to) / 2];
    return (
      times.find((time) => time !== null && time >= this.from && time <= this.to) ??
      this.from + this.width / 2
    );
  }

  /** @param {number} seconds */
  pan(seconds) {
    this.show(this.from + seconds, this.to + seconds);
  }

  /** Pans, if it must, until a range is in sight. @param {Range} range */
  reveal({ from, to }) {
    if (from < this.from || to > this.to) this.pan((from + to - this.from - this.to) / 2);
  }

  /** @param {boolean} following */
  follow(following) {
    this.following = following;
    // A window of a few milliseconds would show only the edge that has not arrived yet.
    if (following && this.live) this.setWidth(this.wanted < 1 ? LIVE_WIDTH : this.wanted);
    this.#changed();
  }

  /** @param {number | null} time */
  setCursor(time) {
    this.cursor = time;
    this.#changed();
  }

  /**
   * Selects the range between two times, in either order, and holds the window still.
   * @param {number} one
   * @param {number} other
   */
  select(one, other) {
    const [from, to] = [one, other]
      .map((time) => clamp(time, this.bounds.from, this.bounds.to))
      .sort((a, b) => a - b);
    this.selection = from < to ? { from, to } : null;
    this.picked = null;
    this.following = false;
    this.#changed();
  }

  /** @param {Span | Mark} span */
  pick(span) {
    this.picked = span;
    this.following = false;
    this.#changed();
  }

  /** Picks a span and zooms in on it. @param {Span | Mark} span */
  jumpTo(span) {
    this.pick(span);
    this.frame({ from: span.start, to: span.end }, 2);
  }

  /** Lets go of the picked span, or else of the selection. */
  dismiss() {
    if (this.picked) this.picked = null;
    else this.selection = null;
    this.#changed();
  }
}
