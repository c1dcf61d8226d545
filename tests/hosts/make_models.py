"""Writes the tests' models into a folder.

dense.onnx    float x[n, 64] -> y[n, 64]: one matrix product, a few microseconds a row. Each
              output is twice the mean of its row. Its graph is named "dense".
heavy.onnx    float x[n, 256] -> y[n, 256]: eight products, about 1 ms of CPU for 64 rows, which
              ORT spreads over its pool.
endless.onnx  float x[n, 64] -> y[n, 64]: a loop that does not end.
broken.onnx   not a model.
decoder/      a language model with no layers to speak of, laid out for onnxruntime-genai.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
value = helper.make_tensor_value_info
node = helper.make_node


def save(path, name, nodes, inputs, outputs, constants):
    weights = [numpy_helper.from_array(array, key) for key, array in constants.items()]
    graph = helper.make_graph(nodes, name, inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path)


def save_rows_model(folder, name, width, nodes, constants):
    inputs, outputs = ([value(tensor, FLOAT, ["n", width])] for tensor in "xy")
    save(folder / f"{name}.onnx", name, nodes, inputs, outputs, constants)


def write_products(folder, name, width, count):
    tensors = ["x", *(f"h{i}" for i in range(1, count)), "y"]
    nodes = [node("MatMul", [tensors[i], "w"], [tensors[i + 1]]) for i in range(count)]
    save_rows_model(folder, name, width, nodes, {"w": np.full((width, width), 2 / width, "f4")})


def write_endless(folder):
    body = helper.make_graph(
        [node("Identity", ["again"], ["still"]), node("Neg", ["before"], ["after"])],
        "body",
        [value("turn", INT64, []), value("again", BOOL, []), value("before", FLOAT, None)],
        [value("still", BOOL, []), value("after", FLOAT, None)],
    )
    nodes = [node("Loop", ["", "always", "x"], ["y"], body=body)]
    save_rows_model(folder, "endless", 64, nodes, {"always": np.array(True)})


def write_decoder(folder, words=16, head=4):
    """Always predicts the token after the last one, and keeps a key-value cache as real ones do."""
    folder.mkdir(exist_ok=True)
    nodes = [
        node("Gather", ["next_word", "input_ids"], ["logits"]),
        node("Gather", ["embedding", "input_ids"], ["embedded"]),
        node("Unsqueeze", ["embedded", "head_axis"], ["entry"]),
    ]
    inputs = [
        value("input_ids", INT64, ["batch", "new"]),
        value("attention_mask", INT64, ["batch", "total"]),
    ]
    outputs = [value("logits", FLOAT, ["batch", "new", words])]
    for part in ("key", "value"):
        past, present = f"past_key_values.0.{part}", f"present.0.{part}"
        nodes.append(node("Concat", [past, "entry"], [present], axis=2))
        inputs.append(value(past, FLOAT, ["batch", 1, "past", head]))
        outputs.append(value(present, FLOAT, ["batch", 1, "total", head]))
    constants = {
        "next_word": np.roll(np.eye(words, dtype="f4"), 1, axis=1),
        "embedding": np.ones((words, head), "f4"),
        "head_axis": np.array([1]),
    }
    save(folder / "decoder.onnx", "decoder", nodes, inputs, outputs, constants)

    decoder = {
        "filename": "decoder.onnx",
        "session_options": {"intra_op_num_threads": 2, "provider_options": []},
        "head_size": head,
        "hidden_size": head,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "num_hidden_layers": 1,
    }
    model = {
        "type": "llama",
        "vocab_size": words,
        "context_length": 64,
        "bos_token_id": 1,
        "eos_token_id": 0,
        "pad_token_id": 0,
        "decoder": decoder,
    }
    search = {"max_length": 64, "do_sample": False, "past_present_share_buffer": False}
    (folder / "genai_config.json").write_text(json.dumps({"model": model, "search": search}))


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    write_products(folder, "dense", 64, 1)
    write_products(folder, "heavy", 256, 8)
    write_endless(folder)
    write_decoder(folder / "decoder")
    (folder / "broken.onnx").write_text("This is not a model.\n")


if __name__ == "__main__":
    main()
