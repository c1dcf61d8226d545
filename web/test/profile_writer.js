// Writes operators and stack samples, and a recording whose every figure is known.

import { chunk, column, define, file, machine, MS, record, retire } from "./writer.js";
import { session, signed, spans, text, varint } from "./writer.js";

export const MARKUP = "<img src=x onerror=alert(1)>&amp;";

/** Each is [start, end, node, type, provider, {run, opens, nested, tid}]. */
export function operators(id, list) {
  const texts = [...new Set(list.flatMap((one) => one.slice(2, 5)))];
  const each = (value) => column(list.map(value));
  return record(
    9,
    [...varint(list.length), ...varint(texts.length), ...texts.flatMap(text)],
    each(() => id),
    each(() => 7),
    each((one) => one[5].tid ?? 7),
    each(([start], i) => start - (list[i - 1]?.[1] ?? 0)),
    each(([start, end]) => end - start),
    each((one) => one[5].nested ?? 0),
    each((one) => one[5].run ?? -1),
    each((one) => one[5].opens ?? 0),
    ...[2, 3, 4].map((field) => each((one) => texts.indexOf(one[field]) + 1)),
  );
}

/** Each is [time, tid, "outer/inner", pid], and weighs 10 ms. Names that begin with py are Python's. */
export function stackSamples(list) {
  const stacks = [...new Set(list.map((one) => one[2]))];
  const names = [...new Set(stacks.flatMap((stack) => stack.split("/")))];
  const frameOf = (name, i) => (name.startsWith("py") ? [1, i + 3, 0, 2, 9] : [0, i + 3, 1, 0, 0]);
  const numbersOf = (stack) => stack.split("/").map((name) => names.indexOf(name));
  const counted = (items) => [...varint(items.length), ...items.flat()];
  const each = (value) => column(list.map(value));
  return record(
    10,
    varint(list.length),
    counted(["", "lib.so", "app.py", ...names].map(text)),
    counted(names.map(frameOf)),
    counted(stacks.map((stack) => counted(numbersOf(stack)))),
    each(([time]) => time),
    each((one) => one[3] ?? 7),
    each((one) => one[1]),
    each(() => 10 * MS),
    each((one) => stacks.indexOf(one[2])),
  );
}

/** Each is [time, addresses], outermost first. */
export function cpuSamples(list) {
  const each = (value) => column(list.map(value));
  const stored = ([, addresses]) => [
    addresses.length,
    ...addresses.flatMap((one, i) => signed(BigInt.asIntN(64, one - (addresses[i - 1] ?? 0n)))),
  ];
  const who = [7, 7, 0, 10 * MS].map((value) => each(() => value));
  const times = each(([time]) => time);
  return record(
    7,
    list.length,
    list.length,
    list.flatMap(stored),
    times,
    ...who,
    each((_, i) => i),
  );
}

export const image = (id, pid, base, loaded, path) =>
  define(6, id, pid, BigInt.asIntN(64, base), 0x1000, loaded, 0, 0, path);

/** A run of 100 ms: a loop on the CPU whose body takes half of it, and a part on the NPU. */
function runAt(run) {
  const at = (ms) => run + ms * MS;
  return [
    [at(5), at(15), "body", "Add", "CPUExecutionProvider", { run, opens: 1 }],
    [at(20), at(30), "body", "Add", "CPUExecutionProvider", { run }],
    [at(0), at(40), MARKUP, "Loop", "CPUExecutionProvider", { run, nested: 20 * MS }],
    [at(40), at(100), "part", "QNN_1", "QNNExecutionProvider", { run }],
  ];
}

/**
 * One second. Thread 7 runs a.onnx from 100 and from 300 ms, and b.onnx from 500 ms, for 100 ms
 * each. Thread 8 is of a pool, and process 9 has no session. From 800 ms there are only addresses.
 */
export function madeUpProfile() {
  const times = Array.from({ length: 70 }, (_, i) => 10 * i * MS);
  const work = ["load", "run/gemm", MARKUP, "run/gemm", "load/load", "run/conv", "save"];
  const samples = times.flatMap((time, i) => [
    [time, 7, `main/${work[Math.floor(i / 10)]}`],
    [time + MS, 7, `py_main/${Math.floor(i / 10) % 2 ? "py_infer" : "py_prepare"}`],
    ...(i % 5
      ? []
      : [
          [time, 8, "worker/spin"],
          [time, 8, "py_logger"],
          [time, 9, "other", 9],
        ]),
  ]);
  const kernel = 0xfffff80000000000n;
  const records = [
    machine,
    define(4, 2, 7, "a.onnx", "", "QNNExecutionProvider,CPUExecutionProvider"),
    session(3, "b.onnx"),
    image(4, 7, 0x400000n, 0, "C:\\bin\\app.exe"),
    image(5, 0, kernel, 0, "\\SystemRoot\\ntoskrnl.exe"),
    image(6, 7, 0x500000n, 850 * MS, "C:\\bin\\late.dll"),
    cpuSamples([50, 810, 860].map((ms) => [ms * MS, [0x400010n, 0x500020n, kernel + 0x30n]])),
    stackSamples(samples),
    spans(2, [
      [100 * MS, 200 * MS],
      [300 * MS, 400 * MS],
    ]),
    spans(3, [[500 * MS, 600 * MS]]),
    retire(2, 900 * MS),
  ];
  const late = [operators(2, [...runAt(100 * MS), ...runAt(300 * MS)])];
  return file(
    chunk(0, 900 * MS, records),
    chunk(1, 1000 * MS, late, { flags: 4, since: 900 * MS }),
  );
}
