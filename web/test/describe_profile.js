// For tests/e2e/test_dashboard_profiles.py. With only a path, writes the made-up profile there.
// With a JSON list of filters too, prints the page's rankings and call trees of that recording.

import { readFileSync, writeFileSync } from "node:fs";

import { rankOperators, rankOperatorsOf, readRecording } from "../src/data/index.js";
import { madeUpProfile } from "./profile_writer.js";

/** As the folded export names it. */
function foldedName({ frame: { name, file, kind }, parent }) {
  const own = `${name}${file && ` (${file})`}${kind === "kernel" ? "_[k]" : ""}`;
  return (parent.parent ? `${foldedName(parent)};` : "") + own.replaceAll(";", ":");
}

function describe(store, { from = 0, to = 1e6, frames = "native", place = "anywhere", session }) {
  const { sessions } = store;
  const chosen = sessions.find(({ definition }) => definition.model === session) ?? null;
  const tree = store.stacks.tree({ from, to, language: frames, place, session: chosen }, sessions);
  const selfSamples = ({ samples, children }) => children.reduce((n, c) => n - c.samples, samples);
  const inferences = sessions.flatMap((one) =>
    one.rows.flatMap((runs, row) =>
      Array.from({ length: runs.table.length }, (_, i) => one.inference(row, i)),
    ),
  );
  return {
    stacks: [...tree.values()]
      .filter(selfSamples)
      .map((call) => [foldedName(call), selfSamples(call)]),
    models: Object.fromEntries(
      store.models.map(({ name, sessions }) => [name, rankOperators(sessions, from, to)]),
    ),
    inferences: inferences.map((span) => rankOperatorsOf(span)),
  };
}

const [path, filters] = process.argv.slice(2);
if (filters) {
  const store = readRecording(readFileSync(path));
  console.log(JSON.stringify(JSON.parse(filters).map((filter) => describe(store, filter))));
} else writeFileSync(path, madeUpProfile());
