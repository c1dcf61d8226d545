"""Has ONNX Runtime profile a few small models, and saves its files and the models in a folder.

plain.json       5 runs of a chain of MatMul, Relu and Add
nested.json      3 runs of a Loop of 4 turns
concurrent.json  40 runs of the chain, from 4 threads
parallel.json    5 runs of two branches, in ORT's parallel mode
odd.json         2 runs of the nodes named in the JSON list that is the second argument
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
value = helper.make_tensor_value_info
node = helper.make_node
WIDTH = 96


def profile(path, nodes, runs, threads=1, parallel=False):
    constants = {"w": np.eye(WIDTH, dtype="f4"), "turns": np.array(4), "always": np.array(True)}
    weights = [numpy_helper.from_array(array, key) for key, array in constants.items()]
    inputs, outputs = ([value(tensor, FLOAT, [WIDTH, WIDTH])] for tensor in "xy")
    graph = helper.make_graph(nodes, "graph", inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path.with_suffix(".onnx").write_bytes(model.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 2
    options.enable_profiling = True
    options.profile_file_prefix = str(path)
    if parallel:
        options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"x": np.ones((WIDTH, WIDTH), "f4")}
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: session.run(None, feed), range(runs)))
    os.replace(session.end_profiling(), path)


def main():
    folder, names = Path(sys.argv[1]), json.loads(sys.argv[2])
    chain = [
        node("MatMul", ["x", "w"], ["a"], "/first/MatMul"),
        node("Relu", ["a"], ["b"], "/first/Relu"),
        node("MatMul", ["b", "w"], ["c"], "/second/MatMul"),
        node("Add", ["c", "x"], ["y"], "/Add"),
    ]
    profile(folder / "plain.json", chain, 5)
    profile(folder / "concurrent.json", chain, 40, threads=4)
    branches = [
        node("MatMul", ["x", "w"], ["a"], "left"),
        node("MatMul", ["w", "x"], ["b"], "right"),
        node("Add", ["a", "b"], ["y"], "join"),
    ]
    profile(folder / "parallel.json", branches, 5, parallel=True)
    body = helper.make_graph(
        [node("Identity", ["again"], ["still"]), node("MatMul", ["old", "w"], ["new"], "inner")],
        "body",
        [value("turn", INT64, []), value("again", BOOL, []), value("old", FLOAT, None)],
        [value("still", BOOL, []), value("new", FLOAT, None)],
    )
    loop = node("Loop", ["turns", "always", "x"], ["y"], "outer", body=body)
    profile(folder / "nested.json", [loop], 3)
    tensors = ["x", *(f"t{i}" for i in range(1, len(names))), "y"]
    odd = [node("Neg", [tensors[i]], [tensors[i + 1]], name) for i, name in enumerate(names)]
    profile(folder / "odd.json", odd, 2)


if __name__ == "__main__":
    main()
