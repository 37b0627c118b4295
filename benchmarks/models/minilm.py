"""all-MiniLM-L6-v2, a BERT of six layers, in plain ttnn. It needs huggingface_hub and safetensors.

probe profile benchmarks/models/minilm.py
"""

import re
from pathlib import Path

import torch
import torch.nn.functional as F
import ttnn
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

MODEL, HEADS, TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 12, 128
TEXT = "the river rose in the night , and by morning the road to the village was under water . "
weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
vocabulary = Path(hf_hub_download(MODEL, "vocab.txt")).read_text().split("\n")
words = ["[CLS]", *(TEXT.split() * TOKENS)[: TOKENS - 2], "[SEP]"]
embedded = weights["embeddings.word_embeddings.weight"][[vocabulary.index(word) for word in words]]
embedded += weights["embeddings.position_embeddings.weight"][:TOKENS]
embedded += weights["embeddings.token_type_embeddings.weight"][0]


def of(name):
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def torch_layer(x, name):
    def norm(x, part):
        return F.layer_norm(x, x.shape[-1:], *of(f"{name}.{part}.LayerNorm"), 1e-12)

    parts = (F.linear(x, *of(f"{name}.attention.self.{part}")) for part in ("query", "key", "value"))
    heads = F.scaled_dot_product_attention(
        *(each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in parts)
    )
    x = norm(
        x + F.linear(heads.transpose(1, 2).flatten(2), *of(f"{name}.attention.output.dense")),
        "attention.output",
    )
    inner = F.gelu(F.linear(x, *of(f"{name}.intermediate.dense")))
    return norm(x + F.linear(inner, *of(f"{name}.output.dense")), "output")


device = ttnn.open_device(device_id=0)


def upload(values):
    return ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


for layer in range(6):
    for kind in ("weight", "bias"):
        parts = [
            weights[f"encoder.layer.{layer}.attention.self.{part}.{kind}"]
            for part in ("query", "key", "value")
        ]
        weights[f"encoder.layer.{layer}.qkv.{kind}"] = torch.cat(parts)
on_device = {
    name: upload(values.T if values.ndim == 2 else values[None])
    for name, values in weights.items()
    if re.search("dense|qkv|LayerNorm", name) and "pooler" not in name
}


def linear(x, name):
    return ttnn.linear(x, on_device[f"{name}.weight"], bias=on_device[f"{name}.bias"])


def norm(x, name):
    return ttnn.layer_norm(
        x, weight=on_device[f"{name}.weight"], bias=on_device[f"{name}.bias"], epsilon=1e-12
    )


def attention(x, name):
    q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(
        linear(x, f"{name}.qkv"), num_heads=HEADS
    )
    scores = ttnn.softmax(ttnn.matmul(q, k) * q.shape[-1] ** -0.5, dim=-1)
    return linear(
        ttnn.transformer.concatenate_heads(ttnn.matmul(scores, v)), f"{name}.attention.output.dense"
    )


def mlp(x, name):
    return linear(ttnn.gelu(linear(x, f"{name}.intermediate.dense")), f"{name}.output.dense")


def encoder_layer(x, name):
    x = norm(x + attention(x, name), f"{name}.attention.output.LayerNorm")
    return norm(x + mlp(x, name), f"{name}.output.LayerNorm")


x = norm(upload(embedded[None]), "embeddings.LayerNorm")
expected = F.layer_norm(embedded[None], embedded.shape[-1:], *of("embeddings.LayerNorm"), 1e-12)
for layer in range(6):
    x, expected = encoder_layer(x, f"encoder.layer.{layer}"), torch_layer(expected, f"encoder.layer.{layer}")
got = ttnn.to_torch(x).float()
ttnn.close_device(device)
print(f"relative L2 error {(got - expected).norm() / expected.norm():.2%}")
