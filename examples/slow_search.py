"""Embeds questions, with three common mistakes. docs/walkthrough.md finds them one by one.

    python slow_search.py MODEL.onnx [--keep-session] [--no-padding] [--no-spin] [--questions 100]

Each of the first three options mends one. The model is as for search.py.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from tokenizers import Tokenizer

from handbook import QUESTIONS


def open_session(model: Path, spin: bool) -> ort.InferenceSession:
    options = ort.SessionOptions()
    if not spin:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Embeds questions, slowly.")
    parser.add_argument("model", type=Path)
    parser.add_argument("--keep-session", action="store_true", help="load the model only once")
    parser.add_argument("--no-padding", action="store_true", help="pass only a question's tokens")
    parser.add_argument("--no-spin", action="store_true", help="let the pool sleep in a lull")
    parser.add_argument("--questions", type=int, default=100, help="how many to embed")
    arguments = parser.parse_args()

    # MiniLM's tokenizer.json asks for every text to be padded to 128 tokens.
    tokenizer = Tokenizer.from_file(str(arguments.model.with_name("tokenizer.json")))
    if arguments.no_padding:
        tokenizer.no_padding()

    session = None
    for question in itertools.islice(itertools.cycle(QUESTIONS), arguments.questions):
        if session is None:
            session = open_session(arguments.model, spin=not arguments.no_spin)
        tokens = tokenizer.encode(question)
        feed = {
            "input_ids": np.array([tokens.ids], dtype=np.int64),
            "attention_mask": np.array([tokens.attention_mask], dtype=np.int64),
            "token_type_ids": np.array([tokens.type_ids], dtype=np.int64),
        }
        session.run(["last_hidden_state"], feed)
        if not arguments.keep_session:
            session = None
        time.sleep(0.02)  # until the next question comes


if __name__ == "__main__":
    main()
