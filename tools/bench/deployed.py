"""The sets `encoders` and `quantised`: published models, after PyTorch's exporter and ONNX Runtime's tools.

This module needs PyTorch and `transformers`, so it is imported only to write its cases.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnx
import torch
import transformers
from dialects import Arrays
from models import Cache, Case, Rng, minilm, page, tokens, voice
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

Maker = Callable[[Cache, Rng], Case]
Conversion = Callable[[Case, Path], None]


def kept(path: Path, write: Callable[[Path], object]) -> Path:
    """Writes the file unless it is there. One that was left half written has another name."""
    if not path.exists():
        unfinished = path.with_suffix(".part.onnx")
        write(unfinished)
        unfinished.rename(path)
    return path


# PyTorch


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]


def exported(repo: str, kind: str, runs: list[Arrays], axes: list[int], cache: Cache, opset: int | None = None) -> Case:
    """A class of `transformers`, with `axes` dynamic. It is traced on the last run."""
    example = runs[-1]

    def export(path: Path) -> None:
        model = FirstOutput(getattr(transformers, kind).from_pretrained(repo), list(example))
        torch.onnx.export(
            model.eval(),
            tuple(map(torch.from_numpy, example.values())),
            path,
            dynamo=True,
            verbose=False,
            input_names=list(example),
            output_names=["output"],
            dynamic_shapes=(tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _ in example),),
            opset_version=opset,
            external_data=False,
        )

    path = kept(cache.root / f"{Path(repo).name}-{opset or 'default'}.onnx", export)
    return Case(f"{repo}, by PyTorch's exporter", path, runs, atol=2e-3, max_relative_l2=1e-3)


def text(repo: str, length: int, opset: int | None, cache: Cache, rng: Rng) -> Case:
    runs = [tokens(rng, [length]), tokens(rng, [19, 7, 12])]
    for run in runs:
        del run["token_type_ids"]
    return exported(repo, "AutoModel", runs, [0, 1], cache, opset)


def image(repo: str, cache: Cache, rng: Rng) -> Case:
    runs = [{"pixel_values": page(rng, batch, 224, 224)} for batch in (1, 2)]
    return exported(repo, "AutoModelForImageClassification", runs, [0], cache)


def wav2vec2(cache: Cache, rng: Rng) -> Case:
    runs = [{"input_values": 5 * voice(rng, batch, samples, 16000)} for batch, samples in ((1, 32000), (2, 8001))]
    return replace(exported("facebook/wav2vec2-base-960h", "AutoModelForCTC", runs, [0, 1], cache), atol=2e-2)


# ONNX Runtime's tools


def two_layers(case: Case, path: Path) -> None:
    """Over all six layers, static quantisation makes engines that round differently disagree by a fifth."""
    model = onnx.load(case.model)
    end = "/encoder/layer.1/output/LayerNorm/Add_1_output_0"
    model.graph.output.append(onnx.helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, [None] * 3))
    onnx.save(onnx.utils.Extractor(model).extract_model(list(case.runs[0]), [end]), path)


def optimised(case: Case, path: Path) -> None:
    optimizer.optimize_model(str(case.model), "bert", opt_level=0).save_model_to_file(str(path))


def dynamic_int8(case: Case, path: Path) -> None:
    quantization.quantize_dynamic(case.model, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, runs: list[Arrays]) -> None:
        self.runs = iter(runs)

    def get_next(self) -> Arrays | None:
        return next(self.runs, None)


def static_int8(form: str, ops: list[str] | None, case: Case, path: Path) -> None:
    model = onnx.load(case.model)
    del model.graph.value_info[:]
    if model.opset_import[0].version < 13:  # scales for each channel need it
        model = onnx.version_converter.convert_version(model, 13)
    quantization.quantize_static(
        model,
        path,
        Calibration(case.runs),
        quantization.QuantFormat[form],
        ops,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,
        extra_options={"MatMulConstBOnly": True, "OpTypesToExcludeOutputQuantization": ["MatMul"]},
    )


def four_bits(case: Case, path: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(case.model), block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def half(case: Case, path: Path) -> None:
    onnx.save(float16.convert_float_to_float16(onnx.load(case.model), keep_io_types=True), path)


def converted(source: Maker, name: str, convert: Conversion, error: float) -> Maker:
    """`error` bounds the whole result's relative error, since one flipped rounding spreads through the layers."""

    def make(cache: Cache, rng: Rng) -> Case:
        case = source(cache, rng)
        path = kept(cache.root / f"{name}.onnx", partial(convert, case))
        return Case(f"{case.about}; as {name}", path, case.runs, atol=50 * error, max_relative_l2=error)

    return make


RESNET = partial(image, "microsoft/resnet-50")
OPTIMISED = converted(minilm, "minilm_optimised", optimised, 1e-3)
TWO_LAYERS = converted(minilm, "minilm_two_layers", two_layers, 1e-3)

ENCODERS: dict[str, Maker] = {
    "distilbert": partial(text, "distilbert/distilbert-base-uncased", 128, None),
    "minilm_512": partial(text, "sentence-transformers/all-MiniLM-L6-v2", 512, 23),
    "minilm_optimised": OPTIMISED,
    "vit": partial(image, "google/vit-base-patch16-224"),
    "wav2vec2": wav2vec2,
}
QUANTISED: dict[str, Maker] = {
    "minilm_fp16": converted(minilm, "minilm_fp16", half, 0.01),
    "minilm_optimised_int8": converted(OPTIMISED, "minilm_optimised_int8", dynamic_int8, 0.2),
    "minilm_q4": converted(minilm, "minilm_q4", four_bits, 0.05),
    "minilm_qdq": converted(TWO_LAYERS, "minilm_qdq", partial(static_int8, "QDQ", ["MatMul"]), 0.1),
    "resnet50_qdq": converted(RESNET, "resnet50_qdq", partial(static_int8, "QDQ", None), 0.1),
    "resnet50_qoperator": converted(RESNET, "resnet50_qoperator", partial(static_int8, "QOperator", None), 0.1),
}
