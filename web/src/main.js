import { connect } from "./data/index.js";
import { mountPlayground } from "./playground/index.js";
import { mountTrades } from "./trades/index.js";
import { App } from "./ui/app.js";
import { mountProfiling } from "./ui/profiling.js";
import { mountShell } from "./ui/shell.js";
import { startTheme } from "./ui/theme.js";

startTheme();
mountShell(document.body, new App(connect()), [
  { key: "profiling", title: "Profiling", mount: mountProfiling },
  {
    key: "playground",
    title: "Playground",
    mount: mountPlayground,
    isOffered: (app) => app.status?.mode === "serve",
  },
  {
    key: "trades",
    title: "Trades",
    mount: mountTrades,
    isOffered: (app) => app.status?.mode === "serve",
  },
]);
