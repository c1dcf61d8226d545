// A steady colour for each operator type and each module.

import { h } from "./dom.js";

const GOLDEN_ANGLE = 137.508;

/** @param {string} name */
export function hueOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (31 * hash + name.charCodeAt(i)) % 9973;
  return Math.round(hash * GOLDEN_ANGLE) % 360;
}

/** @param {string} name */
export function tintedSwatch(name) {
  const element = h("span", { class: "swatch tinted" });
  element.style.setProperty("--hue", `${hueOf(name)}`);
  return element;
}
