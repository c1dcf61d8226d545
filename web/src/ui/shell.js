// The frame around the pages: tabs, the recording's state and controls, and messages.

import { createControls } from "./controls.js";
import { fill, h, refill } from "./dom.js";
import { icon } from "./icons.js";
import { createShortcutsDialog } from "./keyboard.js";
import { isDark, toggleTheme } from "./theme.js";
import { iconButton, notice } from "./widgets.js";

/** @import { App } from "./app.js" */

/**
 * @typedef {object} Page
 * @property {string} key
 * @property {string} title
 * @property {(element: HTMLElement, app: App) => void} mount called once
 * @property {(app: App) => boolean} [isOffered] always, if left out
 */

/**
 * @param {App} app
 * @param {Page[]} pages
 */
function createTabs(app, pages) {
  const tabs = pages.map((page) => {
    const ids = { tab: `${page.key}-tab`, panel: `${page.key}-page` };
    const onclick = () => app.showPage(page.key);
    const tab = h(
      "button",
      { role: "tab", id: ids.tab, "aria-controls": ids.panel, onclick },
      page.title,
    );
    const panel = h("div", {
      role: "tabpanel",
      id: ids.panel,
      "aria-labelledby": ids.tab,
      hidden: true,
    });
    return { page, tab, panel };
  });

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const offered = tabs.map(({ tab }) => tab).filter((tab) => !tab.hidden);
    const next = offered.at(
      (offered.findIndex((tab) => tab === event.target) + step) % offered.length,
    );
    next?.focus();
    next?.click();
    event.preventDefault();
  }

  function paint() {
    for (const { page, tab } of tabs) tab.hidden = !(page.isOffered?.(app) ?? true);
    const shown = tabs.find(({ page, tab }) => page.key === app.page && !tab.hidden) ?? tabs[0];
    for (const { tab, panel } of tabs) {
      panel.hidden = tab !== shown.tab;
      tab.tabIndex = panel.hidden ? -1 : 0;
      tab.ariaSelected = String(!panel.hidden);
    }
  }

  const list = h(
    "div",
    { class: "tabs", role: "tablist", "aria-label": "Pages", onkeydown },
    ...tabs.map(({ tab }) => tab),
  );
  return { list, tabs, paint };
}

/** @param {App} app */
function linkNotice({ source: { link, problem } }) {
  if (!problem) return null;
  if (link === "failed") return notice("error", problem.error, problem.fix);
  return notice("warning", `${problem.error}. This page keeps trying, and will catch up by itself`);
}

/**
 * @param {HTMLElement} root
 * @param {App} app
 * @param {Page[]} pages
 */
export function mountShell(root, app, pages) {
  const { list, tabs, paint } = createTabs(app, pages);
  const controls = createControls(app);
  const shortcuts = createShortcutsDialog();
  const theme = iconButton("moon", "Switch between light and dark", toggleTheme);
  const notices = h("div", { class: "notices stack tight" });
  root.append(
    h(
      "header",
      { class: "top-bar" },
      h("h1", { class: "brand" }, icon("logo"), "inferspy"),
      list,
      controls.element,
      h(
        "div",
        { class: "row" },
        iconButton("keyboard", "Keyboard shortcuts", () => shortcuts.showModal()),
        theme,
      ),
    ),
    h("main", {}, notices, ...tabs.map(({ panel }) => panel)),
  );

  /** @type {boolean | undefined} */
  let wasDark;
  app.onPaint(() => {
    paint();
    controls.paint();
    refill(notices, linkNotice(app), controls.failure());
    if (wasDark !== isDark()) fill(theme, icon(isDark() ? "sun" : "moon"));
    wasDark = isDark();
    const title = app.status?.title ? `${app.status.title} · inferspy` : "inferspy";
    if (document.title !== title) document.title = title;
  });
  for (const { page, panel } of tabs) page.mount(panel, app);
}
