"""DistilBERT, trained to tell a review's mood, in plain ttnn. It needs huggingface_hub and safetensors.

probe tune benchmarks/models/distilbert.py
"""

from pathlib import Path

import torch
import torch.nn.functional as F
import ttnn
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

MODEL, HEADS, TOKENS = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", 12, 256
TEXT = "the story moves slowly at first , but the acting is warm and the ending stayed with me for days . "
LAYERS = [f"distilbert.transformer.layer.{n}" for n in range(6)]
weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
vocabulary = Path(hf_hub_download(MODEL, "vocab.txt")).read_text("utf-8").split("\n")
words = ["[CLS]", *(TEXT.split() * TOKENS)[: TOKENS - 2], "[SEP]"]
embedded = weights["distilbert.embeddings.word_embeddings.weight"][[*map(vocabulary.index, words)]]
embedded = (embedded + weights["distilbert.embeddings.position_embeddings.weight"][:TOKENS])[None]


def of(name):
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def torch_encoder(x):
    def norm(x, name):
        return F.layer_norm(x, x.shape[-1:], *of(name), 1e-12)

    x = norm(x, "distilbert.embeddings.LayerNorm")
    for name in LAYERS:
        parts = (F.linear(x, *of(f"{name}.attention.{part}_lin")) for part in "qkv")
        h = F.scaled_dot_product_attention(
            *(each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in parts)
        )
        h = F.linear(h.transpose(1, 2).flatten(2), *of(f"{name}.attention.out_lin"))
        x = norm(x + h, f"{name}.sa_layer_norm")
        h = F.linear(F.gelu(F.linear(x, *of(f"{name}.ffn.lin1"))), *of(f"{name}.ffn.lin2"))
        x = norm(x + h, f"{name}.output_layer_norm")
    return x


def mood(states):
    logits = F.linear(F.linear(states[0, 0], *of("pre_classifier")).relu(), *of("classifier"))
    return ("negative", "positive")[logits.argmax()]


device = ttnn.open_device(device_id=0)


def upload(values):
    return ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


def linear(x, weight, bias):
    return ttnn.linear(x, upload(weight.T), bias=upload(bias[None]))


def norm(x, weight, bias):
    return ttnn.layer_norm(x, weight=upload(weight[None]), bias=upload(bias[None]), epsilon=1e-12)


def attention(x, name):
    fused = map(torch.cat, zip(*(of(f"{name}.{part}_lin") for part in "qkv"), strict=True))
    q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(
        linear(x, *fused), num_heads=HEADS, transpose_key=False
    )
    heads = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=False)
    return linear(ttnn.transformer.concatenate_heads(heads), *of(f"{name}.out_lin"))


def layer(x, name):
    x = norm(x + attention(x, f"{name}.attention"), *of(f"{name}.sa_layer_norm"))
    h = linear(ttnn.gelu(linear(x, *of(f"{name}.ffn.lin1"))), *of(f"{name}.ffn.lin2"))
    return norm(x + h, *of(f"{name}.output_layer_norm"))


x = norm(upload(embedded), *of("distilbert.embeddings.LayerNorm"))
for name in LAYERS:
    x = layer(x, name)
got = ttnn.to_torch(x).float()
ttnn.close_device(device)

expected = torch_encoder(embedded)
error = (got - expected).norm() / expected.norm()
print(f"{mood(got)} (torch: {mood(expected)}), relative L2 error {error:.2%}")
assert mood(got) == mood(expected)
