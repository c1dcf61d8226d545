"""fetch_chat_model.py FOLDER: puts one chat model there, as a GGUF file for llama.cpp.

It is HuggingFaceTB/SmolLM2-135M-Instruct from Hugging Face (270 MB, kept in the hub client's
cache), with 8-bit weights. With no hub in reach it is a generated one that writes random letters.
"""

import json
import string
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray
from tokenizers.pre_tokenizers import ByteLevel

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"

Weights = Iterator[tuple[str, NDArray[np.float32]]]


@dataclass
class Model:
    name: str
    config: dict[str, Any]
    tokens: list[str]
    special: set[int]
    merges: list[str]
    template: str
    weights: Weights


def download(name: str) -> Path:
    try:
        return Path(str(hf_hub_download(REPOSITORY, name, local_files_only=True)))
    except LocalEntryNotFoundError:
        # A download retries for a long time; this asks once.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, name), timeout=20)
        return Path(str(hf_hub_download(REPOSITORY, name)))


def read_weights(path: Path, config: dict[str, Any]) -> Weights:
    """The safetensors package cannot give bfloat16 to numpy, so this reads the file itself."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    index = json.loads(data[8:start].tobytes())
    index.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_width = config["hidden_size"] // config["num_attention_heads"]
    for name, about in index.items():
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if about["dtype"] != "BF16" or not renamed:
            sys.exit(f"{name} of {REPOSITORY} is not a bfloat16 weight of a Llama model")
        first, end = about["data_offsets"]
        halves = data[start + first : start + end].view("<u2").reshape(about["shape"])
        values = (halves.astype(np.uint32) << 16).view(np.float32)
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows of a head, where these pair its two halves.
            paired = values.reshape(-1, 2, head_width // 2, values.shape[1])
            values = paired.swapaxes(1, 2).reshape(values.shape)
        yield renamed, values


def real_model() -> Model:
    config, tokenizer, settings = (
        json.loads(download(f"{name}.json").read_text(encoding="utf-8"))
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    vocabulary = tokenizer["model"]["vocab"]
    return Model(
        name=REPOSITORY.partition("/")[2],
        config=config,
        tokens=sorted(vocabulary, key=vocabulary.get),
        special={token["id"] for token in tokenizer["added_tokens"]},
        merges=[m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]],
        template=settings["chat_template"],
        weights=read_weights(download("model.safetensors"), config),
    )


def generated_model() -> Model:
    width, layers = 512, 4
    tokens = ["<|im_start|>", "<|im_end|>", "ab", *sorted(ByteLevel.alphabet())]
    random = np.random.default_rng(0)

    def matrix(rows: int) -> NDArray[np.float32]:
        return random.normal(0, 1 / 16, (rows, width)).astype(np.float32)

    ones = np.ones(width, np.float32)
    is_letter = np.array([[token in set(string.ascii_letters)] for token in tokens], np.float32)
    weights = {"token_embd": matrix(len(tokens)), "output_norm": ones}
    weights["output"] = matrix(len(tokens)) * is_letter * 16
    for layer in range(layers):
        for part in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
            weights[f"blk.{layer}.{part}"] = matrix(width)
        weights[f"blk.{layer}.attn_norm"] = weights[f"blk.{layer}.ffn_norm"] = ones
    return Model(
        name="generated",
        config={
            "hidden_size": width,
            "intermediate_size": width,
            "num_hidden_layers": layers,
            "num_attention_heads": 8,
            "num_key_value_heads": 8,
            "max_position_embeddings": 8192,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000,
            "bos_token_id": 0,
            "eos_token_id": 1,
        },
        tokens=tokens,
        special={0, 1},
        merges=["a b"],
        template="{% for message in messages %}{{ message['content'] }}\n{% endfor %}",
        weights=((f"{name}.weight", values) for name, values in weights.items()),
    )


def write(model: Model, path: Path) -> None:
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_name(model.name)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(model.tokens)
    writer.add_token_types([kinds[i in model.special] for i in range(len(model.tokens))])
    writer.add_token_merges(model.merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(model.template)

    small = gguf.GGMLQuantizationType.Q8_0
    for name, values in model.weights:
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, small), raw_dtype=small)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    try:
        model = real_model()
    except Exception as error:  # the hub's client raises many kinds, from several libraries
        cause = str(error).partition("\n")[0] or type(error).__name__
        print(f"Could not fetch {REPOSITORY} from Hugging Face: {cause}", file=sys.stderr)
        print(f"Using a generated model. Remove {sys.argv[1]} to try again.", file=sys.stderr)
        model = generated_model()
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write(model, folder / f"{model.name}.gguf")


if __name__ == "__main__":
    main()
