"""DINOv2-small, a ViT of twelve layers, in plain ttnn. It needs huggingface_hub, safetensors and matplotlib.

probe tune benchmarks/models/dinov2.py
"""

import torch
import torch.nn.functional as F
import ttnn
from huggingface_hub import hf_hub_download
from matplotlib import cbook, image
from safetensors.torch import load_file

LAYERS, HEADS, PATCH, SIDE = 12, 6, 14, 16
weights = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))


def of(name):
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def embedded():
    pixels = torch.tensor(image.imread(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))) / 255
    pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    pixels = F.interpolate(
        pixels.permute(2, 0, 1)[None], (SIDE * PATCH,) * 2, mode="bilinear", antialias=True
    )
    first, rest = weights["embeddings.position_embeddings"].split([1, 37 * 37], 1)
    positions = F.interpolate(rest.mT.unflatten(2, (37, 37)), (SIDE, SIDE), mode="bicubic")
    patches = F.conv2d(pixels, *of("embeddings.patch_embeddings.projection"), PATCH) + positions
    return torch.cat([weights["embeddings.cls_token"] + first, patches.flatten(2).mT], 1)


def torch_dinov2(x):
    def norm(x, name):
        return F.layer_norm(x, x.shape[-1:], *of(name), 1e-6)

    for name in (f"encoder.layer.{n}" for n in range(LAYERS)):
        h = norm(x, f"{name}.norm1")
        parts = (F.linear(h, *of(f"{name}.attention.attention.{part}")) for part in ("query", "key", "value"))
        h = F.scaled_dot_product_attention(
            *(each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in parts)
        )
        h = F.linear(h.transpose(1, 2).flatten(2), *of(f"{name}.attention.output.dense"))
        x = x + h * weights[f"{name}.layer_scale1.lambda1"]
        h = F.gelu(F.linear(norm(x, f"{name}.norm2"), *of(f"{name}.mlp.fc1")))
        x = x + F.linear(h, *of(f"{name}.mlp.fc2")) * weights[f"{name}.layer_scale2.lambda1"]
    return norm(x, "layernorm")


device = ttnn.open_device(device_id=0)


def upload(values):
    return ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


class Linear:
    def __init__(self, weight, bias, scale=1):
        """A layer scale is folded into the linear before it."""
        self.weight, self.bias = upload(weight.T * scale), upload(bias[None] * scale)

    def __call__(self, x):
        return ttnn.linear(x, self.weight, bias=self.bias)


class Norm:
    def __init__(self, name):
        self.weight, self.bias = (upload(each[None]) for each in of(name))

    def __call__(self, x):
        return ttnn.layer_norm(x, weight=self.weight, bias=self.bias, epsilon=1e-6)


class Layer:
    def __init__(self, name):
        parts = [of(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        self.qkv = Linear(*map(torch.cat, zip(*parts, strict=True)))
        self.out = Linear(*of(f"{name}.attention.output.dense"), weights[f"{name}.layer_scale1.lambda1"])
        self.fc1 = Linear(*of(f"{name}.mlp.fc1"))
        self.fc2 = Linear(*of(f"{name}.mlp.fc2"), weights[f"{name}.layer_scale2.lambda1"])
        self.norm1, self.norm2 = Norm(f"{name}.norm1"), Norm(f"{name}.norm2")

    def attention(self, x):
        q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(
            self.qkv(x), num_heads=HEADS, transpose_key=False
        )
        heads = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=False)
        return self.out(ttnn.transformer.concatenate_heads(heads))

    def __call__(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.fc2(ttnn.gelu(self.fc1(self.norm2(x))))


layers, last_norm = [Layer(f"encoder.layer.{n}") for n in range(LAYERS)], Norm("layernorm")
tokens = embedded()
x = upload(tokens)
for layer in layers:
    x = layer(x)
got = ttnn.to_torch(last_norm(x)).float()
ttnn.close_device(device)

expected = torch_dinov2(tokens)
likeness = F.cosine_similarity(got[0, 0], expected[0, 0], 0)
print(
    f"relative L2 error {(got - expected).norm() / expected.norm():.2%}, class token's cosine {likeness:.4f}"
)
assert likeness > 0.98
