// Shapes and error messages, each kept once and known by a number.

export class Texts {
  /** @type {Map<string, number>} */
  #ids = new Map([["", 0]]);
  /** @type {string[]} */
  #texts = [""];
  /** @type {number[]} */
  #freeIds = [];
  /** When each was last used, in ns. */
  #usedAt = [0];

  /** @param {string} text @param {number} time */
  idOf(text, time) {
    let id = this.#ids.get(text);
    if (id === undefined) {
      id = this.#freeIds.pop() ?? this.#texts.length;
      this.#texts[id] = text;
      this.#ids.set(text, id);
    }
    this.#usedAt[id] = time;
    return id;
  }

  /** @param {number} id */
  get(id) {
    return this.#texts[id];
  }

  /** @param {number} time */
  dropBefore(time) {
    for (const [text, id] of this.#ids) {
      if (!id || this.#usedAt[id] >= time) continue;
      this.#ids.delete(text);
      this.#texts[id] = "";
      this.#freeIds.push(id);
    }
  }
}
