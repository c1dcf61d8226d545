// Builds elements. Strings only ever become text nodes, so no name can turn into markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} [attributes]
 *   A function under "onclick" and the like is a listener. False and undefined are left out.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  fill(element, ...children);
  return element;
}

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/**
 * As `fill`, but does nothing if the result would look the same, so that a repaint takes away
 * neither the focus nor selected text.
 * @param {Element} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  const wanted = present(children).map((child) =>
    typeof child === "string" ? document.createTextNode(child) : child,
  );
  const old = [...element.childNodes];
  if (wanted.length === old.length && wanted.every((node, i) => node.isEqualNode(old[i]))) return;
  element.replaceChildren(...wanted);
}

/**
 * Makes these very elements the children, moving as few as it can.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, i) => {
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
}

/**
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Keeps one part for each key that the last `update` named.
 * @template Item
 * @template {{element: Element, destroy?: () => void}} Part
 * @param {(item: Item) => string | number} keyOf
 * @param {(item: Item) => Part} create
 */
export function keyedParts(keyOf, create) {
  /** @type {Map<string | number, Part>} */
  let parts = new Map();
  /** @param {Item[]} items */
  return function update(items) {
    const old = parts;
    parts = new Map(items.map((item) => [keyOf(item), old.get(keyOf(item)) ?? create(item)]));
    for (const [key, part] of old) if (!parts.has(key)) part.destroy?.();
    return items.map((item) => /** @type {Part} */ (parts.get(keyOf(item))));
  };
}
