// Names bare addresses by the image that holds them, as src/analysis/image_index.c finds it.

/** @import { DefinitionOf } from "./format/definitions.js" */
/** @import { StackFrame } from "./format/stacks.js" */

/** @typedef {DefinitionOf<"image">} Image */

const KERNEL_PID = 0;
const FIRST_KERNEL_ADDRESS = 0xffff800000000000n;
/** How many images may have taken turns at one address within a chunk. */
const NEIGHBOURS_TRIED = 8;

/** How many images begin at or below an address. @param {Image[]} images @param {bigint} address */
function countUpTo(images, address) {
  let [low, high] = [0, images.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (images[middle].base <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Images {
  /** On the collector's clock. From then on, an address has the same name at any time. */
  latestLoad = -1n;
  /** Each in order of base. @type {Map<number, Image[]>} */
  #byPid = new Map();
  /** @type {Map<number, Image>} */
  #byId = new Map();

  /** @param {Image} image */
  define(image) {
    this.retire(image.id);
    const images = this.#byPid.get(image.pid) ?? [];
    images.splice(countUpTo(images, image.base), 0, image);
    this.#byPid.set(image.pid, images);
    this.#byId.set(image.id, image);
    if (image.load_ns > this.latestLoad) this.latestLoad = image.load_ns;
  }

  /** @param {number} id of any definition */
  retire(id) {
    const image = this.#byId.get(id);
    if (!image) return;
    const images = this.#byPid.get(image.pid) ?? [];
    images.splice(images.indexOf(image), 1);
    if (!images.length) this.#byPid.delete(image.pid);
    this.#byId.delete(id);
  }

  /** @param {number} pid @param {bigint} address @param {bigint} clock @returns {StackFrame} */
  frameAt(pid, address, clock) {
    const image = this.#find(pid, address, clock) ?? this.#find(KERNEL_PID, address, clock);
    const module = image?.path.replace(/^.*[\\/]/s, "") ?? "";
    const name = `${image ? `${module}+` : ""}0x${(address - (image?.base ?? 0n)).toString(16)}`;
    return { kind: address >= FIRST_KERNEL_ADDRESS ? "kernel" : "native", name, module, file: "" };
  }

  /** @param {number} pid @param {bigint} address @param {bigint} clock */
  #find(pid, address, clock) {
    const images = this.#byPid.get(pid) ?? [];
    const end = countUpTo(images, address);
    return images
      .slice(Math.max(end - NEIGHBOURS_TRIED, 0), end)
      .findLast(({ base, size, load_ns }) => address - base < size && load_ns <= clock);
  }
}
