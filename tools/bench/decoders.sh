#!/usr/bin/env bash
# Exports SmolLM2-135M with a KV cache, in three common ways, for decode.py: `decoders.sh FOLDER`.
# It needs the packages of requirements-exports.txt.
set -euo pipefail
export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1
folder=$1
model=HuggingFaceTB/SmolLM2-135M-Instruct

optimum-cli export onnx --model $model --task text-generation-with-past "$folder/smol_optimum"
weights=$(hf download $model --quiet --include '*.json' '*.safetensors' '*.txt')
for precision in fp32 int4; do
  python -m onnxruntime_genai.models.builder -i "$weights" -o "$folder/smol_genai_$precision" -p $precision -e cpu \
    -c "$folder/builder-cache" --extra_options hf_token=false
done
