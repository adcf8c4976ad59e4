import json
import runpy
from pathlib import Path

import onnx.parser
from tokenizers import Tokenizer, models, pre_tokenizers

EXAMPLE = Path(__file__).parents[3] / "examples" / "embedding" / "generate.py"
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "stop"]

# It predicts the sum of the last two tokens, which it can know only from its cache.
FIBONACCI = """
<ir_version: 10, opset_import: ["" : 21]>
decoder (int64[1, steps] input_ids, int64[1, total] attention_mask, int64[1, past] "past_key_values.0")
    => (float[1, 1, 11] logits, int64[1, total] "present.0")
    <int64[1] one = {1}, int64[1] start = {-2}, int64[1] end = {1000}, int64 stop = {10}, int64 words = {11},
     float[2] off_on = {0, 1}>
{
    "present.0" = Concat <axis = 1> ("past_key_values.0", input_ids)
    attended = Mul ("present.0", attention_mask)
    last_two = Slice (attended, start, end, one)
    sum = ReduceSum (last_two, one)
    token = Min (sum, stop)
    logits = OneHot (token, words, off_on)
}
"""


def test_the_example_generates_until_the_end_token(tmp_path):
    onnx.save(onnx.parser.parse_model(FIBONACCI), tmp_path / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "zero"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps({"eos_token_id": WORDS.index("stop")}))

    generate = runpy.run_path(str(EXAMPLE))["generate"]
    assert "".join(generate(tmp_path, "zero one")) == " one two three five eight"
    assert "".join(generate(tmp_path, "zero one", max_tokens=2)) == " one two"
