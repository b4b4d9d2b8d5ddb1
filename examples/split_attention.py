"""Splits each fused attention weight of GPT-2 into Q, K and V, and checks each part on the GPU.

Usage: python examples/split_attention.py [MODEL.safetensors]

With no file, it downloads openai-community/gpt2 (548 MB) from Hugging Face.
"""

import math
import sys

import gpureduce as gr
from gpureduce import ops
from gpureduce.tensors import Split, open_tensors, split_dim

if len(sys.argv) > 1:
    path = sys.argv[1]
else:
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("openai-community/gpt2", "model.safetensors")

# GPT-2 stores (inputs, 3 × outputs). Most other models want (outputs, inputs) for each part.
splits = [Split({"c_attn": f"{part}_proj"}, fn=lambda weight: weight.T) for part in "qkv"]
check = ops.fuse(absmax=ops.absmax, numbers=ops.count)

print(f"{'tensor':<26}{'shape':<12}{'absmax':>8}{'NaNs':>6}")
for name, fused in open_tensors(path).items():
    if name.endswith("attn.c_attn.weight"):
        for part in split_dim(fused, 1, *splits):
            absmax, numbers = gr.reduce(part, check, skip="nan")
            nans = math.prod(part.shape) - int(numbers)
            print(f"{part.name:<26}{part.shape!s:<12}{absmax:8.4f}{nans:6}")
