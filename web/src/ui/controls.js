// What is being recorded, and the buttons that start, stop and save.

import { h, setText } from "./dom.js";
import { icon } from "./icons.js";
import { createStartForm } from "./start_form.js";
import { button, dialog, failureNotice } from "./widgets.js";

/** @import { App } from "./app.js" */

/** @param {App} app @returns {[string, string]} a word and its tone */
function stateOf({ source: { link }, status }) {
  if (link === "reconnecting") return ["Reconnecting", "warning"];
  if (link === "failed") return ["Not connected", "danger"];
  if (!status) return ["Loading", ""];
  if (status.mode === "file" || status.mode === "view") return ["Saved recording", ""];
  if (status.state === "recording") return ["Recording", "good"];
  if (status.state === "waiting") return ["Waiting", "warning"];
  return [status.state === "idle" ? "Idle" : "Stopped", ""];
}

/** @param {string} title */
function fileNameOf(title) {
  const words = title.replace(/\.ispy$/, "").match(/[\p{L}\p{N}_]+/gu);
  return `${words?.join("-") ?? "recording"}.ispy`;
}

/** @param {App} app */
export function createControls(app) {
  /** @type {unknown} */
  let failure = null;
  async function stopRecording() {
    failure = await app.source.stop().catch((error) => error);
    app.repaint();
  }

  const form = createStartForm(app, () => starter.close());
  const warning = h(
    "p",
    { class: "muted" },
    "This replaces the recording on screen. Save that first to keep it.",
  );
  const starter = dialog("Start profiling", warning, form.element);
  function openStarter() {
    starter.showModal();
    form.open();
  }
  const start = button("Start", openStarter, {
    icon: "record",
    primary: true,
  });
  const stop = button("Stop", stopRecording, { icon: "stop", primary: true });
  const save = h("a", { class: "button" }, icon("save"), "Save");
  const title = h("span", { class: "clipped", "data-testid": "title" });
  const state = h("span", { class: "state", role: "status", "data-testid": "state" });

  function paint() {
    const { source, status } = app;
    const [word, tone] = stateOf(app);
    setText(state, word);
    state.dataset.tone = tone;
    setText(title, status?.title ?? "");

    const isBusy = status?.state === "recording" || status?.state === "waiting";
    const hadFocus = document.activeElement === start || document.activeElement === stop;
    start.hidden = !status?.can_control || isBusy || !app.hasRecording;
    stop.hidden = !status?.can_control || !isBusy;
    start.disabled = stop.disabled = source.link !== "connected";
    if (hadFocus) (start.hidden ? stop : start).focus();
    if (!isBusy) failure = null;

    const url = source.link === "connected" || source.link === "file" ? source.saveUrl : null;
    save.hidden = !url;
    if (url && save.href !== url) save.href = url;
    save.download = fileNameOf(status?.title ?? "");
  }

  return {
    element: h("div", { class: "status" }, title, state, save, start, stop),
    paint,
    failure: () => (failure ? failureNotice(failure) : null),
  };
}
