// A steady colour for each operator type and each module.

import { h } from "./dom.js";

const GOLDEN_ANGLE = 137.508;
const NAMES_KEPT = 4096;

/** In order of first use, which keeps hues further apart than a hash would. @type {Map<string, number>} */
const places = new Map();

/** @param {string} name */
export function hueOf(name) {
  if (!places.has(name) && places.size < NAMES_KEPT) places.set(name, places.size);
  return Math.round((places.get(name) ?? name.length) * GOLDEN_ANGLE + 210) % 360;
}

/** @param {string} name */
export function tintedSwatch(name) {
  const element = h("span", { class: "swatch tinted" });
  element.style.setProperty("--hue", `${hueOf(name)}`);
  return element;
}
