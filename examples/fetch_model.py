"""fetch_model.py FOLDER: puts a sentence encoder and its tokenizer there, and prints its path.

The model is Xenova/all-MiniLM-L6-v2 from Hugging Face (90 MB, kept in the hub client's cache). With
no hub in reach it is a generated one that has the same inputs and output.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import LocalEntryNotFoundError
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from handbook import PASSAGES

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
WIDTH, HIDDEN, LAYERS = 384, 1536, 6


def download(name: str) -> Path:
    try:
        return Path(str(hf_hub_download(REPOSITORY, name, local_files_only=True)))
    except LocalEntryNotFoundError:
        # A download retries for a long time; this asks once.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, name), timeout=8)
        print(f"Downloading {name} of {REPOSITORY}.", file=sys.stderr)
        return Path(str(hf_hub_download(REPOSITORY, name)))


def link_real_model(folder: Path) -> Path:
    sources = {
        "tokenizer.json": download("tokenizer.json"),
        "all-MiniLM-L6-v2.onnx": download("onnx/model.onnx"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(source.resolve())
    return folder / "all-MiniLM-L6-v2.onnx"


def generate_tokenizer(path: Path) -> int:
    """Writes a tokenizer that knows the handbook's words, and returns how many there are."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["[UNK]"], show_progress=False)
    tokenizer.train_from_iterator(PASSAGES.values(), trainer)
    tokenizer.save(str(path))
    return int(tokenizer.get_vocab_size())


def generate_model(folder: Path) -> Path:
    """Random word vectors through feed-forward layers of MiniLM's size: it matches words only."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    vectors = random.normal(0, 1, (generate_tokenizer(folder / "tokenizer.json"), WIDTH))
    vectors[0] *= 0.01  # unknown words
    weights = {
        "vectors": vectors,
        "up": random.normal(0, 0.01, (WIDTH, HIDDEN)),
        "down": random.normal(0, 0.01, (HIDDEN, WIDTH)),
    }
    states = [*(f"state{layer}" for layer in range(LAYERS)), "last_hidden_state"]
    nodes = [helper.make_node("Gather", ["vectors", "input_ids"], [states[0]])]
    for before, after in zip(states, states[1:], strict=False):
        nodes += [
            helper.make_node("MatMul", [before, "up"], [f"{before}_wide"]),
            helper.make_node("Tanh", [f"{before}_wide"], [f"{before}_bent"]),
            helper.make_node("MatMul", [f"{before}_bent", "down"], [f"{before}_change"]),
            helper.make_node("Add", [before, f"{before}_change"], [after]),
        ]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
        for name in ("input_ids", "attention_mask", "token_type_ids")
    ]
    output = helper.make_tensor_value_info(
        states[-1], TensorProto.FLOAT, ["batch", "tokens", WIDTH]
    )
    constants = [numpy_helper.from_array(a.astype("f4"), name) for name, a in weights.items()]
    graph = helper.make_graph(nodes, "generated", inputs, [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "generated.onnx")
    return folder / "generated.onnx"


def main() -> None:
    folder = Path(sys.argv[1])
    try:
        model = link_real_model(folder / "real")
        print(f"Using {REPOSITORY} from Hugging Face.", file=sys.stderr)
    except Exception as error:  # the hub's client raises many kinds, from several libraries
        cause = str(error).partition("\n")[0] or type(error).__name__
        print(f"Could not fetch {REPOSITORY} from Hugging Face: {cause}", file=sys.stderr)
        print("Using a generated model in its place.", file=sys.stderr)
        model = generate_model(folder / "generated")
    print(model)


if __name__ == "__main__":
    main()
