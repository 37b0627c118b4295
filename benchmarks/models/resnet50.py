"""ResNet-50 in plain ttnn. It needs huggingface_hub, safetensors and matplotlib.

probe tune benchmarks/models/resnet50.py
"""

import math

import torch
import torch.nn.functional as F
import ttnn
from huggingface_hub import hf_hub_download
from matplotlib import cbook, image
from safetensors.torch import load_file

BLOCKS = [
    (f"layer{stage}.{block}", 2 if stage > 1 and not block else 1)
    for stage, count in enumerate((3, 4, 6, 3), 1)
    for block in range(count)
]
weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))


def folded(name):
    """A convolution's filters and bias, with the batch norm that follows it."""
    norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
    bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    return weights[f"{name}.weight"] * scale[:, None, None, None], bias


def torch_resnet(x):
    def conv(x, name, stride=1):
        filters, bias = folded(name)
        return F.conv2d(x, filters, bias, stride, filters.shape[-1] // 2)

    x = F.max_pool2d(conv(x, "conv1", 2).relu(), 3, 2, 1)
    for name, stride in BLOCKS:
        y = conv(conv(conv(x, f"{name}.conv1").relu(), f"{name}.conv2", stride).relu(), f"{name}.conv3")
        x = (y + (conv(x, f"{name}.downsample.0", stride) if name.endswith(".0") else x)).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


device = ttnn.open_device(device_id=0, l1_small_size=32768)


def conv(x, name, stride=1):
    """`x` is a square map, with a row for each pixel."""
    filters, bias = folded(name)
    outputs, inputs, window, _ = filters.shape
    side = math.isqrt(math.prod(x.shape) // inputs)
    return ttnn.conv2d(
        input_tensor=x,
        weight_tensor=ttnn.from_torch(filters, ttnn.bfloat16),
        bias_tensor=ttnn.from_torch(bias.reshape(1, 1, 1, -1), ttnn.bfloat16),
        device=device,
        in_channels=inputs,
        out_channels=outputs,
        batch_size=1,
        input_height=side,
        input_width=side,
        kernel_size=(window, window),
        stride=(stride, stride),
        padding=(window // 2, window // 2),
    )


def stem(x):
    x = ttnn.max_pool2d(ttnn.relu(conv(x, "conv1", 2)), 1, 112, 112, 64, [3, 3], [2, 2], [1, 1], [1, 1])
    return ttnn.to_layout(ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), ttnn.TILE_LAYOUT)


def bottleneck(x, name, stride):
    y = ttnn.relu(conv(x, f"{name}.conv1"))
    y = ttnn.relu(conv(y, f"{name}.conv2", stride))
    y = conv(y, f"{name}.conv3")
    return ttnn.relu(y + (conv(x, f"{name}.downsample.0", stride) if name.endswith(".0") else x))


def head(x):
    weight, bias = (
        ttnn.from_torch(each, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
        for each in (weights["fc.weight"].T, weights["fc.bias"][None])
    )
    return ttnn.linear(ttnn.mean(x, dim=2, keepdim=True), weight, bias=bias)


pixels = torch.tensor(image.imread(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))) / 255
pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
pixels = F.interpolate(pixels.permute(2, 0, 1)[None], (224, 224), mode="bilinear", antialias=True)
x = stem(ttnn.from_torch(pixels.permute(0, 2, 3, 1), ttnn.bfloat16, device=device))
for name, stride in BLOCKS:
    x = bottleneck(x, name, stride)
got = ttnn.to_torch(head(x)).flatten().float()
ttnn.close_device(device)

expected = torch_resnet(pixels).flatten()
error = (got - expected).norm() / expected.norm()
print(f"class {got.argmax()} (torch: {expected.argmax()}), relative L2 error {error:.2%}")
assert got.argmax() == expected.argmax()
