// The spans that can be picked: a session's, chat responses, and those that the program marked.

/** @import { Mark, Span } from "../data/index.js" */
/** @import { App } from "./app.js" */

/** @type {Record<string, {title: string, color: string}>} */
const KINDS = {
  inference: { title: "Inference", color: "inference" },
  session_creation: { title: "Session creation", color: "creation" },
  session_release: { title: "Session release", color: "context" },
  chat_response: { title: "Chat response", color: "response" },
  user: { title: "Marked span", color: "response" },
};

/** @param {{kind: string}} span */
export const spanTitle = ({ kind }) => KINDS[kind]?.title ?? "Span";

/** @param {{kind: string, outcome?: string}} span */
export function spanColor({ kind, outcome }) {
  return outcome === "failed" || outcome === "unfinished"
    ? "danger"
    : (KINDS[kind]?.color ?? "context");
}

/** @param {Span | Mark} span */
export const spanName = (span) => ("session" in span ? span.session.definition.model : span.name);

/** The same for two readings of one span. @param {Span | Mark} span */
export const spanKey = (span) =>
  "session" in span ? `${span.session.id} ${span.tid} ${span.start}` : `${span.start} ${span.name}`;

/**
 * Picks the span after or before the picked one, in any lane; with none picked, the first or last in view.
 * @param {App} app
 * @param {1 | -1} direction
 */
export function pickNeighbour({ store, view }, direction) {
  const edge = direction > 0 ? view.from - 1e-9 : view.to;
  const time = view.picked?.start ?? edge;
  const [next] = [
    ...store.sessions.flatMap((session) => session.spanAfter(time, direction) ?? []),
    ...store.marks.filter(({ start }) => direction * (start - time) > 0),
  ].sort((a, b) => direction * (a.start - b.start));
  if (!next) return;
  view.pick(next);
  view.reveal({ from: next.start, to: next.end });
}

/** A span that was picked while it ran has grown or ended since. @param {App} app */
export function renewPicked({ store, view }) {
  const { picked } = view;
  if (!picked || !("session" in picked) || picked.outcome !== "running") return;
  const session = store.sessions.find(({ id }) => id === picked.session.id);
  const now = session?.spanAfter(picked.start - 1e-9);
  if (now?.start === picked.start && (now.end !== picked.end || now.outcome !== "running"))
    view.picked = now;
}
