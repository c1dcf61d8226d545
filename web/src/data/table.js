// Rows of numbers, stored as a typed array for each column.

/** @typedef {Float64Array | Int32Array | Uint16Array | Uint8Array} Column */

/** Room that is never written takes no memory, but each copy takes time. */
const GROWTH = 4;

/** @template {Record<string, Column>} Columns */
export class Table {
  length = 0;
  #capacity = 0;
  #make;

  /** @param {(capacity: number) => Columns} make */
  constructor(make) {
    this.#make = make;
    /** Replaced when the table grows. Only the first `length` values count. */
    this.columns = make(0);
  }

  /** Adds a row for the caller to fill, and gives its index. */
  add() {
    if (this.length === this.#capacity) this.#move(0, Math.max(GROWTH * this.length, 4));
    return this.length++;
  }

  /** @param {number} count */
  dropFirst(count) {
    if (count > 0) this.#move(count, Math.ceil(1.25 * (this.length - count)));
  }

  /** @param {ArrayLike<number>} key one of the columns */
  sortBy(key) {
    this.sortWith((a, b) => key[a] - key[b]);
  }

  /** @param {(a: number, b: number) => number} compare takes two rows' indexes */
  sortWith(compare) {
    const order = Array.from({ length: this.length }, (_, i) => i).sort(compare);
    for (const column of Object.values(this.columns)) {
      const old = column.slice(0, this.length);
      for (let i = 0; i < order.length; i++) column[i] = old[order[i]];
    }
  }

  /** @param {number} first @param {number} capacity */
  #move(first, capacity) {
    const columns = this.#make(capacity);
    for (const name in columns) columns[name].set(this.columns[name].subarray(first, this.length));
    this.columns = columns;
    this.length -= first;
    this.#capacity = capacity;
  }
}

/**
 * The first index in [low, high) whose value is at least `wanted`, or `high`.
 * @param {Float64Array} sorted @param {number} wanted @param {number} low @param {number} high
 */
export function firstAtLeast(sorted, wanted, low, high) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}
