// Light or dark: the system's choice, until the user makes one.

const STORAGE_KEY = "inferspy-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

/** @type {Set<() => void>} */
const listeners = new Set();
/** @type {Map<string, string>} */
const values = new Map();
/** @type {string | null} */
let chosen = null;

export const isDark = () => (chosen ? chosen === "dark" : system.matches);

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  values.clear();
  for (const listener of listeners) listener();
}

export function startTheme() {
  try {
    chosen = localStorage.getItem(STORAGE_KEY);
  } catch {
    // Storage can be forbidden, most of all to a page that was opened as a file.
  }
  system.addEventListener("change", apply);
  apply();
}

export function toggleTheme() {
  chosen = isDark() ? "light" : "dark";
  try {
    localStorage.setItem(STORAGE_KEY, chosen);
  } catch {
    // The choice then lasts as long as the page.
  }
  apply();
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  listeners.add(listener);
}

/**
 * A variable of styles/theme.css, for a canvas. Colours are #rrggbb, so an opacity can be appended.
 * @param {string} name such as "cpu"
 */
export function themed(name) {
  let value = values.get(name);
  if (value === undefined) {
    value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
    // The minifier shortens #ffffff to #fff.
    value = value.replace(/^#(.)(.)(.)$/, "#$1$1$2$2$3$3");
    values.set(name, value);
  }
  return value;
}
