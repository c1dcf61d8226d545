// The least and the greatest of any stretch of a growing array, without reading all of it.

import { Table } from "./table.js";

const FAN = 32;

const makeLevel = () => new Table((n) => ({ min: new Float64Array(n), max: new Float64Array(n) }));

export class Pyramid {
  /** The answer of the last `measure`: Infinity and -Infinity if all were NaN. */
  min = Infinity;
  max = -Infinity;
  /** Each entry sums up FAN entries of the level below. @type {ReturnType<typeof makeLevel>[]} */
  #levels = [];
  /** @type {Float64Array} */
  #values = new Float64Array(0);

  /**
   * Catches up with values that were appended.
   * @param {Float64Array} values @param {number} count
   */
  extend(values, count) {
    this.#values = values;
    for (let depth = 0; count >= FAN; depth++) {
      const level = (this.#levels[depth] ??= makeLevel());
      while ((level.length + 1) * FAN <= count) {
        const at = level.add();
        this.min = Infinity;
        this.max = -Infinity;
        this.#take(depth, at * FAN, (at + 1) * FAN);
        level.columns.min[at] = this.min;
        level.columns.max[at] = this.max;
      }
      count = level.length;
    }
  }

  /** Of the values in [low, high). @param {number} low @param {number} high */
  measure(low, high) {
    this.min = Infinity;
    this.max = -Infinity;
    let depth = 0;
    for (; high - low >= 2 * FAN; depth++) {
      const first = Math.ceil(low / FAN);
      const last = Math.floor(high / FAN);
      this.#take(depth, low, first * FAN);
      this.#take(depth, last * FAN, high);
      low = first;
      high = last;
    }
    this.#take(depth, low, high);
  }

  /** @param {number} depth 0 for the values themselves @param {number} low @param {number} high */
  #take(depth, low, high) {
    const mins = depth ? this.#levels[depth - 1].columns.min : this.#values;
    const maxes = depth ? this.#levels[depth - 1].columns.max : this.#values;
    for (let i = low; i < high; i++) {
      if (mins[i] < this.min) this.min = mins[i];
      if (maxes[i] > this.max) this.max = maxes[i];
    }
  }
}
