// The playground page: a chat with the server that `serve --chat` names.

import { fill, h } from "../ui/dom.js";
import { button } from "../ui/widgets.js";
import { ChatResponse } from "./response.js";
import { createSettings } from "./settings.js";
import { createTurn } from "./turn.js";

/** @import { Api } from "../data/api.js" */
/** @import { App } from "../ui/app.js" */
/** @import { Message } from "./response.js" */

/** @typedef {ReturnType<typeof createTurn>} Turn */

/** Turns that got no answer are left out: many templates refuse two prompts in a row. @param {Turn[]} turns @returns {Message[]} */
const history = (turns) =>
  turns
    .filter(({ response }) => response.text)
    .flatMap(({ prompt, response }) => [
      { role: "user", content: prompt },
      { role: "assistant", content: response.text },
    ]);

/** @param {HTMLElement} root @param {App} app @param {Api} api */
function mountChat(root, app, api) {
  /** @type {Turn[]} */
  let turns = [];
  const current = () => turns.at(-1)?.response;
  const list = h("ol", { class: "turns stack", "aria-label": "Conversation" });
  const hint = h("p", { class: "placeholder" }, "Ask something, and see what the answer cost.");
  const log = h("div", { class: "chat-log", tabindex: 0 }, hint, list);
  const draft = h("textarea", {
    class: "field grow",
    rows: 2,
    "aria-label": "Message",
    placeholder: "Enter sends, Shift+Enter adds a line",
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      send();
    },
  });
  const sendButton = button("Send", send, { primary: true });
  const stopButton = button("Stop response", () => (current()?.stop(), draft.focus()));
  const settings = createSettings(api, () => {
    current()?.stop();
    turns = [];
    fill(list);
    app.repaint();
  });

  async function send() {
    const prompt = draft.value.trim();
    const wanted = prompt && !current()?.isUnderWay && settings.read();
    if (!wanted) return;
    const { system, ...request } = wanted;
    /** @type {Message[]} */
    const messages = [...history(turns), { role: "user", content: prompt }];
    if (system) messages.unshift({ role: "system", content: system });
    const turn = createTurn(app, prompt, new ChatResponse({ ...request, messages }));
    turns.push(turn);
    list.append(turn.element);
    log.scrollTop = log.scrollHeight;
    draft.value = "";
    draft.focus();
    app.repaint();
    // A silent server sends nothing that would bring the waiting time up to date.
    const clock = setInterval(() => app.repaint(), 1000);
    await turn.response.receive(api, () => app.repaint()).finally(() => clearInterval(clock));
  }

  const composer = h("div", { class: "row" }, draft, sendButton, stopButton);
  const chat = h("section", { class: "chat", "aria-label": "Chat" }, log, composer);
  fill(root, h("div", { class: "playground" }, chat, settings.element));
  settings.look();

  return function paint() {
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    for (const turn of turns) turn.paint();
    hint.hidden = turns.length > 0;
    sendButton.hidden = current()?.isUnderWay ?? false;
    stopButton.hidden = !sendButton.hidden;
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  };
}

function invitation() {
  return h(
    "section",
    { class: "welcome card stack" },
    h("h2", {}, "Chat with a local model"),
    h(
      "p",
      {},
      "See what each response costs in CPU, GPU, NPU, memory and energy. Start inferspy with the ",
      "address of an OpenAI-compatible server, such as Foundry Local, llama.cpp or Ollama:",
    ),
    h(
      "p",
      { class: "placeholder" },
      h("code", {}, "inferspy serve --chat http://127.0.0.1:8080/v1"),
    ),
  );
}

/** @param {HTMLElement} root @param {App} app */
export function mountPlayground(root, app) {
  /** @type {(() => void) | null} */
  let paintChat = null;
  fill(root, invitation());
  app.onPaint(() => {
    // The chat server is first asked for anything when the user comes here.
    if (root.hidden) return;
    if (app.status?.playground && app.source.api)
      paintChat ??= mountChat(root, app, app.source.api);
    paintChat?.();
  });
}
