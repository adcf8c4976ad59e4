"""Prints the importer's table of operator signatures, from the schemas of the installed `onnx` and `onnxruntime`:
`python frontends/onnx/conformance/signatures.py > frontends/onnx/src/import/signatures.txt`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

HEADER = """\
# Written by conformance/signatures.py. A row holds from its opset until the operator's next row.
# Operator, opset, the most operands, the most results, attributes. A star stands for any."""

ANY = "*"
UNBOUNDED = 2**31 - 1

# ONNX Runtime's optimiser writes this operator into files of any opset. Both that runtime and ONNX's checker let it
# have any attribute, and transformer models in use do have stray ones.
UNCHECKED = "LayerNormalization"

VENDOR_DOMAIN = "com.microsoft"

ML_DOMAIN = "ai.onnx.ml"

# ONNX Runtime registers this operator of its own in the default domain.
VENDOR_OPERATOR = "SimplifiedLayerNormalization"

# These were experimental in opset 1. ONNX has dropped their schemas, and ONNX Runtime keeps them.
EXPERIMENTAL = {
    "Affine",
    "Crop",
    "DynamicSlice",
    "ImageScaler",
    "MeanVarianceNormalization",
    "ParametricSoftplus",
    "Scale",
    "ScaledTanh",
    "ThresholdedRelu",
}


def signature(schema: onnx.defs.OpSchema) -> list[str]:
    limits = [ANY if most == UNBOUNDED else str(most) for most in (schema.max_input, schema.max_output)]
    return limits + ([ANY] if schema.name == UNCHECKED else sorted(schema.attributes))


def main() -> None:
    print(HEADER)
    schemas = [schema for schema in onnx.defs.get_all_schemas_with_history() if schema.domain in ("", ML_DOMAIN)]
    schemas += [
        schema
        for schema in get_all_operator_schema()
        if schema.domain == "" and schema.name in EXPERIMENTAL and schema.since_version == 1
    ]
    latest: dict[str, list[str]] = {}
    for schema in sorted(schemas, key=lambda schema: (schema.domain, schema.name, schema.since_version)):
        name = f"{schema.domain}::{schema.name}" if schema.domain else schema.name
        if latest.get(name) != signature(schema):
            is_first = name not in latest
            latest[name] = signature(schema)
            print(name, 1 if name == UNCHECKED and is_first else schema.since_version, *signature(schema))
    for schema in sorted(get_all_operator_schema(), key=lambda schema: (schema.name, schema.since_version)):
        if schema.domain == VENDOR_DOMAIN:
            print(f"{VENDOR_DOMAIN}::{schema.name}", schema.since_version, *signature(schema))
        elif schema.name == VENDOR_OPERATOR:
            print(schema.name, schema.since_version, *signature(schema))


if __name__ == "__main__":
    main()
