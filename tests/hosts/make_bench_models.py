"""Writes models whose inputs are hard to make up into a folder. Each fails on wrong values.

text.onnx      ids below 30, a mask of ones, token types of 0, and positions that count up.
types.onnx     an input of each element type, a scalar among them.
image.onnx     float x[?, 3, ?, ?], whose free dimensions have no names.
rows.onnx      `rows` must be 7.
sequence.onnx  an input that is no tensor.
"""

import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from make_models import FLOAT, INT64, node, save, value

TYPES = "FLOAT DOUBLE FLOAT16 BFLOAT16 UINT8 INT8 UINT16 INT16 INT32 UINT32 UINT64 BOOL STRING"


def write_text(folder):
    names = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]
    nodes = [
        node("Gather", ["words", "input_ids"], ["a"]),
        # A table of one row takes -1 as well as 0, so this is doubled.
        node("Sub", ["attention_mask", "one"], ["unmasked"]),
        node("Add", ["unmasked", "unmasked"], ["twice_unmasked"]),
        node("Gather", ["row", "twice_unmasked"], ["b"]),
        node("Gather", ["row", "token_type_ids"], ["c"]),
        node("CumSum", ["attention_mask", "one"], ["counted"], exclusive=1),
        node("Sub", ["position_ids", "counted"], ["offset"]),
        node("Gather", ["row", "offset"], ["d"]),
        node("Sum", list("abcd"), ["y"]),
    ]
    inputs = [value(name, INT64, ["batch_size", "sequence_length"]) for name in names]
    constants = {"words": np.ones((30, 4), "f4"), "row": np.ones((1, 4), "f4"), "one": np.array(1)}
    save(folder / "text.onnx", "text", nodes, inputs, [value("y", FLOAT, None)], constants)


def write_types(folder):
    types = {name.lower(): getattr(TensorProto, name) for name in TYPES.split()}
    nodes = [node("Identity", [name], [f"{name}_out"]) for name in types]
    inputs = [value(name, kind, [] if name == "bool" else [2, 3]) for name, kind in types.items()]
    outputs = [value(f"{name}_out", kind, None) for name, kind in types.items()]
    save(folder / "types.onnx", "types", nodes, inputs, outputs, {})


def main():
    folder = Path(sys.argv[1])
    write_text(folder)
    write_types(folder)
    y = [value("y", FLOAT, None)]
    x = value("x", FLOAT, [None, 3, None, None])
    save(folder / "image.onnx", "image", [node("Relu", ["x"], ["y"])], [x], y, {})
    nodes = [node("Reshape", ["seven", "rows"], ["y"])]
    seven = {"seven": np.ones(7, "f4")}
    save(folder / "rows.onnx", "rows", nodes, [value("rows", INT64, [1])], y, seven)
    x = helper.make_tensor_sequence_value_info("x", FLOAT, [1])
    nodes = [node("ConcatFromSequence", ["x"], ["y"], axis=0)]
    save(folder / "sequence.onnx", "sequence", nodes, [x], y, {})


if __name__ == "__main__":
    main()
