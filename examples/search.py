"""A small semantic search: embeds a handbook's passages, then answers questions from them.

    python search.py MODEL.onnx [--seconds 3]

It is an ordinary ONNX Runtime program, and knows nothing of inferspy. The model is a BERT-style
sentence encoder with its tokenizer.json beside it; fetch_model.py provides both.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from tokenizers import Tokenizer

from handbook import PASSAGES, QUESTIONS


class Encoder:
    def __init__(self, model: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(model.with_name("tokenizer.json")))
        self.tokenizer.no_padding()
        self.session = ort.InferenceSession(str(model), providers=["CPUExecutionProvider"])

    def embed(self, text: str) -> NDArray[np.float32]:
        """The mean of the text's token vectors, scaled to length 1."""
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean = self.session.run(["last_hidden_state"], feed)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Answers questions from a handbook.")
    parser.add_argument("model", type=Path)
    parser.add_argument("--seconds", type=float, default=3, help="how long to keep answering")
    arguments = parser.parse_args()

    encoder = Encoder(arguments.model)
    index = np.stack([encoder.embed(passage) for passage in PASSAGES.values()])
    titles = list(PASSAGES)

    def answer(question: str) -> str:
        return titles[int(np.argmax(index @ encoder.embed(question)))]

    for question in QUESTIONS:
        print(f"{answer(question):>12}  <-  {question[:60]}{'...' * (len(question) > 60)}")

    # Then behave as a service does: a question comes, is answered, and there is a lull.
    answered, deadline = len(QUESTIONS), time.monotonic() + arguments.seconds
    for question in itertools.cycle(QUESTIONS):
        if time.monotonic() >= deadline:
            break
        answer(question)
        answered += 1
        time.sleep(0.005)
    print(f"Embedded {len(PASSAGES)} passages and {answered} questions.")


if __name__ == "__main__":
    main()
