// Small parts that panels and pages share. Their looks are in styles/base.css.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./icons.js").IconName} IconName */

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{icon?: IconName, primary?: boolean}} [options]
 */
export function button(label, onclick, options = {}) {
  const style = options.primary ? "button primary" : "button";
  return h(
    "button",
    { type: "button", class: style, onclick },
    options.icon && icon(options.icon),
    label,
  );
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  const attributes = { type: "button", class: "button quiet", title: label, "aria-label": label };
  return h("button", { ...attributes, onclick }, icon(name));
}

/**
 * Messages arrive in the command line's style: in lower case, with no full stop.
 * @param {string} text
 */
export function sentence(text) {
  const capitalised = text.replace(/^(?!inferspy|pip )[a-z](?=[a-z]*( |$))/, (letter) =>
    letter.toUpperCase(),
  );
  return /[.!?…]$/.test(text) ? capitalised : `${capitalised}.`;
}

/**
 * @param {string} why
 * @param {string | null} [fix]
 */
export const reason = (why, fix) => (fix ? `${sentence(why)} ${sentence(fix)}` : sentence(why));

/**
 * @param {"info" | "warning" | "error"} tone
 * @param {string} why
 * @param {string | null} [fix]
 */
export function notice(tone, why, fix) {
  return h(
    "p",
    { class: `notice ${tone}`, role: tone === "error" ? "alert" : "status" },
    reason(why, fix),
  );
}

/** @param {string} color a variable of styles/theme.css */
export function swatch(color) {
  const element = h("span", { class: "swatch" });
  element.style.background = `var(--${color})`;
  return element;
}

/** @typedef {[string, Child] | false | null | undefined} Entry */

/** @param {Entry[]} entries */
const terms = (entries) =>
  entries.flatMap((entry) => (entry ? [[h("dt", {}, entry[0]), h("dd", {}, entry[1])]] : []));

/** Headline figures, side by side. @param {...Entry} entries */
export const tiles = (...entries) =>
  h("dl", { class: "tiles" }, ...terms(entries).map((pair) => h("div", {}, ...pair)));

/** Names and values, one pair a line. @param {...Entry} entries */
export const facts = (...entries) => h("dl", { class: "facts" }, ...terms(entries).flat());

/**
 * The first cell of a table's row, cut short where it does not fit.
 * @param {string} text
 * @param {Child} [before]
 */
export const rowName = (text, before) =>
  h("span", { class: "named", title: text }, before, h("span", { class: "clipped" }, text));

/**
 * @param {string[]} columns
 * @param {Child[][]} rows each begins with its name
 */
export function table(columns, rows) {
  const head = h("tr", {}, ...columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map(([name, ...cells]) =>
    h("tr", {}, h("th", { scope: "row" }, name), ...cells.map((cell) => h("td", {}, cell))),
  );
  return h("table", { class: "table" }, h("thead", {}, head), h("tbody", {}, ...body));
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export const section = (title, ...children) =>
  h("section", { class: "stack tight", "aria-label": title }, h("h3", {}, title), ...children);

/**
 * A modal dialog, already in the document. Open it with showModal().
 * @param {string} title
 * @param {...Child} children
 */
export function dialog(title, ...children) {
  const close = iconButton("close", "Close", () => element.close());
  const head = h("div", { class: "row" }, h("h2", { class: "grow" }, title), close);
  const element = h(
    "dialog",
    { "aria-label": title },
    h("div", { class: "stack" }, head, ...children),
  );
  return document.body.appendChild(element);
}

/** What a request threw: an ApiError has a fix. @param {unknown} failure */
export function failureNotice(failure) {
  const { message, fix } = /** @type {Error & {fix?: string | null}} */ (failure);
  return notice("error", message, fix);
}
