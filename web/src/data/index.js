// What the page knows: `connect()` gives a Source, whose `store` holds the recording.
//
// Times given to and taken from this folder are seconds since the recording began, as in
// `report --from`. A figure that is unknown is null, or NaN in a typed array. Never 0.

export { ApiError } from "./api.js";
export { rankOperators, rankOperatorsOf } from "./operators.js";
export { connect, Source } from "./source.js";
export { hottestFunctions } from "./stacks.js";
export { Store, readRecording } from "./store.js";

/** @typedef {import("./source.js").Status} Status */
/** @typedef {import("./resources.js").Resource} Resource */
/** @typedef {import("./series.js").Series} Series */
/** @typedef {import("./series.js").Plot} Plot */
/** @typedef {import("./series.js").Figures} Figures */
/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./session.js").Span} Span */
/** @typedef {import("./session.js").Block} Block */
/** @typedef {import("./model.js").Model} Model */
/** @typedef {import("./model.js").ModelFigures} ModelFigures */
/** @typedef {import("./store.js").Mark} Mark */
/** @typedef {import("./operators.js").Operators} Operators */
/** @typedef {import("./operators.js").OperatorBox} OperatorBox */
/** @typedef {import("./operators.js").Ranked} Ranked */
/** @typedef {import("./operators.js").Ranking} Ranking */
/** @typedef {import("./stacks.js").Call} Call */
/** @typedef {import("./format/stacks.js").StackFrame} StackFrame */
