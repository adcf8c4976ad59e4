"""Continues a text with a language model: `generate.py FOLDER PROMPT`.

FOLDER holds a decoder with a KV cache, as Optimum and ONNX Runtime GenAI export it, and its tokenizer.
It needs the package `tokenizers`, from version 1 on.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tenon
from tokenizers import Tokenizer


def generate(folder: Path, prompt: str, max_tokens: int = 100) -> Iterator[str]:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    end_tokens = np.ravel(json.loads((folder / "config.json").read_text())["eos_token_id"])
    model = tenon.Model(folder / "model.onnx")
    names = [port.name for port in model.inputs]
    # Each cache starts empty, and grows in place.
    caches = {name: name.replace("past_key_values", "present") for name in names if name.startswith("past")}
    session = model.session(state=caches)

    tokens = tokenizer.encode(prompt).ids
    seen = 0
    for _ in range(max_tokens):
        # The first run takes the whole prompt, and each later one the last token.
        inputs = {
            "input_ids": np.array([tokens[seen:]]),
            "position_ids": np.arange(seen, len(tokens))[None],
            "attention_mask": np.ones((1, len(tokens)), np.int64),
        }
        logits = session.run({name: inputs[name] for name in names if name in inputs})["logits"]
        seen = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
        if tokens[-1] in end_tokens:
            return
        # A character may take several tokens. Until its last has come, it decodes as U+FFFD.
        before, after = (tokenizer.decode(text).rstrip("\ufffd") for text in (tokens[:-1], tokens))
        yield after[len(before) :]


if __name__ == "__main__":
    for piece in generate(Path(sys.argv[1]), sys.argv[2]):
        print(piece, end="", flush=True)
    print()
