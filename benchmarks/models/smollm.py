"""SmolLM2-135M in plain ttnn: a prompt, and then some steps. It needs huggingface_hub and safetensors.

probe profile benchmarks/models/smollm.py -- [--layers 30] [--steps 1] [--no-prefill]
"""

import argparse

import torch
import torch.nn.functional as F
import ttnn
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

HEADS, SHARED, SIZE, PROMPT, LENGTH = 9, 3, 64, 32, 128
parser = argparse.ArgumentParser()
parser.add_argument("--layers", type=int, default=30)
parser.add_argument("--steps", type=int, default=1)
parser.add_argument("--no-prefill", action="store_true")
arguments = parser.parse_args()
weights = load_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"))
table = weights["model.embed_tokens.weight"]
angles = (torch.arange(LENGTH)[:, None] * 100000 ** -(torch.arange(0, SIZE, 2) / SIZE)).repeat(1, 2)


def weight(layer, name):
    return weights[f"model.layers.{layer}.{name}.weight"].float()


def torch_logits(tokens):
    def norm(x, scale):
        return F.rms_norm(x, x.shape[-1:], scale.float(), 1e-5)

    def turned(x):
        own = angles[: len(tokens)]
        return x * own.cos() + torch.cat([-x[..., SIZE // 2 :], x[..., : SIZE // 2]], -1) * own.sin()

    x = table[tokens].float()
    for n in range(arguments.layers):
        h = norm(x, weight(n, "input_layernorm"))
        q, k, v = (
            (h @ weight(n, f"self_attn.{p}_proj").T).unflatten(-1, (-1, SIZE)).transpose(0, 1) for p in "qkv"
        )
        heads = F.scaled_dot_product_attention(turned(q), turned(k), v, is_causal=True, enable_gqa=True)
        x = x + heads.transpose(0, 1).flatten(1) @ weight(n, "self_attn.o_proj").T
        h = norm(x, weight(n, "post_attention_layernorm"))
        inner = F.silu(h @ weight(n, "mlp.gate_proj").T) * (h @ weight(n, "mlp.up_proj").T)
        x = x + inner @ weight(n, "mlp.down_proj").T
    return norm(x[-1], weights["model.norm.weight"]) @ table.float().T


device = ttnn.open_device(device_id=0)
ops = ttnn.experimental


def upload(values):
    return ttnn.from_torch(values.bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)


cos, sin = upload(angles.cos()[None, None]), upload(angles.sin()[None, None])


class Layer:
    def __init__(self, n):
        self.qkv = upload(torch.cat([weight(n, f"self_attn.{part}_proj") for part in "qkv"]).T)
        self.out = upload(weight(n, "self_attn.o_proj").T)
        self.gate, self.up, self.down = (
            upload(weight(n, f"mlp.{part}_proj").T) for part in ("gate", "up", "down")
        )
        self.norms = [upload(weight(n, f"{part}_layernorm")[None]) for part in ("input", "post_attention")]
        self.keys, self.values = (upload(torch.zeros(1, SHARED, LENGTH, SIZE)) for _ in range(2))

    def attention(self, x, position):
        fused = ttnn.linear(x, self.qkv)
        q, k, v = ops.nlp_create_qkv_heads(
            fused, num_heads=HEADS, num_kv_heads=SHARED, transpose_k_heads=False
        )
        q, k = (ops.rotary_embedding(each, cos, sin, position) for each in (q, k))
        if position is None:
            ttnn.fill_cache(self.keys, k, 0)
            ttnn.fill_cache(self.values, v, 0)
            heads = ttnn.transformer.scaled_dot_product_attention(q, k, v)
        else:
            ttnn.update_cache(self.keys, k, position)
            ttnn.update_cache(self.values, v, position)
            q = ttnn.permute(q[:, :, :1], (2, 0, 1, 3))
            heads = ttnn.transformer.scaled_dot_product_attention_decode(
                q, self.keys, self.values, cur_pos=[position]
            )
            heads = ttnn.permute(heads, (1, 2, 0, 3))
        return ttnn.linear(ops.nlp_concat_heads(heads), self.out)

    def mlp(self, x):
        return ttnn.linear(ttnn.silu(ttnn.linear(x, self.gate)) * ttnn.linear(x, self.up), self.down)

    def __call__(self, x, position):
        x = x + self.attention(ttnn.rms_norm(x, weight=self.norms[0], epsilon=1e-5), position)
        return x + self.mlp(ttnn.rms_norm(x, weight=self.norms[1], epsilon=1e-5))


layers = [Layer(n) for n in range(arguments.layers)]
last_norm, head = upload(weights["model.norm.weight"][None]), upload(table.T)


def logits(tokens, position=None):
    x = upload(table[tokens][None, None])
    for layer in layers:
        x = layer(x, position)
    x = ttnn.linear(ttnn.rms_norm(x, weight=last_norm, epsilon=1e-5), head)
    return ttnn.to_torch(x)[0, 0, -1].float()


tokens = [1, *range(500, 499 + PROMPT)][: 1 if arguments.no_prefill else PROMPT]
if not arguments.no_prefill:
    tokens.append(int(logits(tokens).argmax()))
for _ in range(arguments.steps):
    got, expected = logits(tokens[-1:], len(tokens) - 1), torch_logits(tokens)
    error = (got - expected).norm() / expected.norm()
    print(f"token {got.argmax()} (torch: {expected.argmax()}), relative L2 error {error:.2%}")
    tokens.append(int(got.argmax()))
ttnn.close_device(device)
