"""ResNet-18 with its published weights, in plain ttnn. It knows nothing of ttprobe.

    pip install huggingface_hub safetensors matplotlib
    python resnet18.py [IMAGE] [--size 224]

It classifies the image, by default one that comes with matplotlib, and checks its logits against torch's.
"""

import argparse
from typing import NamedTuple

import torch
import torch.nn.functional as F
import ttnn
from huggingface_hub import hf_hub_download
from matplotlib import cbook, image
from safetensors.torch import load_file

BLOCKS = [
    (f"layer{stage}.{block}", 2 if stage > 1 and not block else 1)
    for stage in (1, 2, 3, 4)
    for block in (0, 1)
]


def folded(weights, conv, norm):
    """A convolution's filters and bias, with the batch norm that follows it."""
    scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
    bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    return weights[f"{conv}.weight"] * scale[:, None, None, None], bias


def torch_resnet(x, weights):
    def conv(x, name, norm, stride=1):
        filters, bias = folded(weights, name, norm)
        return F.conv2d(x, filters, bias, stride, filters.shape[-1] // 2)

    x = F.max_pool2d(conv(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name, stride in BLOCKS:
        y = conv(conv(x, f"{name}.conv1", f"{name}.bn1", stride).relu(), f"{name}.conv2", f"{name}.bn2")
        x = (y + (conv(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride > 1 else x)).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


class Map(NamedTuple):
    """A square feature map, with a row for each pixel."""

    pixels: ttnn.Tensor
    side: int


class Conv:
    def __init__(self, device, filters, bias, stride=1):
        self.device, self.shape, self.stride = device, filters.shape, stride
        self.filters = ttnn.from_torch(filters, ttnn.bfloat16)
        self.bias = ttnn.from_torch(bias.reshape(1, 1, 1, -1), ttnn.bfloat16)

    def __call__(self, x):
        outputs, inputs, window, _ = self.shape
        y, (side, _), (self.filters, self.bias) = ttnn.conv2d(
            input_tensor=x.pixels,
            weight_tensor=self.filters,
            bias_tensor=self.bias,
            device=self.device,
            in_channels=inputs,
            out_channels=outputs,
            batch_size=1,
            input_height=x.side,
            input_width=x.side,
            kernel_size=(window, window),
            stride=(self.stride, self.stride),
            padding=(window // 2, window // 2),
            return_output_dim=True,
            return_weights_and_bias=True,
        )
        return Map(ttnn.to_memory_config(y, ttnn.DRAM_MEMORY_CONFIG), side)


class Block:
    def __init__(self, device, weights, name, stride):
        self.first = Conv(device, *folded(weights, f"{name}.conv1", f"{name}.bn1"), stride)
        self.second = Conv(device, *folded(weights, f"{name}.conv2", f"{name}.bn2"))
        shortcut = (f"{name}.downsample.0", f"{name}.downsample.1")
        self.shortcut = Conv(device, *folded(weights, *shortcut), stride) if stride > 1 else lambda x: x

    def __call__(self, x):
        y = self.first(x)
        y = self.second(Map(ttnn.relu(y.pixels), y.side))
        return Map(ttnn.relu(y.pixels + self.shortcut(x).pixels), y.side)


class ResNet:
    def __init__(self, device, weights):
        def upload(values):
            return ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)

        self.conv = Conv(device, *folded(weights, "conv1", "bn1"), 2)
        self.blocks = [Block(device, weights, name, stride) for name, stride in BLOCKS]
        self.weight, self.bias = upload(weights["fc.weight"].T), upload(weights["fc.bias"][None])

    def stem(self, x):
        x = self.conv(x)
        pooled = ttnn.max_pool2d(ttnn.relu(x.pixels), 1, x.side, x.side, 64, [3, 3], [2, 2], [1, 1], [1, 1])
        return Map(ttnn.to_memory_config(pooled, ttnn.DRAM_MEMORY_CONFIG), (x.side + 1) // 2)

    def head(self, x):
        return ttnn.linear(ttnn.mean(x.pixels, dim=2, keepdim=True), self.weight, bias=self.bias)

    def __call__(self, x):
        x = self.stem(x)
        x = Map(ttnn.to_layout(x.pixels, ttnn.TILE_LAYOUT), x.side)
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "image", nargs="?", default=cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    )
    parser.add_argument("--size", type=int, default=224)
    arguments = parser.parse_args()
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    pixels = torch.tensor(image.imread(arguments.image))[None, ..., :3]
    pixels = pixels if pixels.is_floating_point() else pixels / 255
    pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    x = F.interpolate(pixels.permute(0, 3, 1, 2), (arguments.size,) * 2, mode="bilinear", antialias=True)

    device = ttnn.open_device(device_id=0, l1_small_size=32768)
    given = ttnn.from_torch(x.permute(0, 2, 3, 1), ttnn.bfloat16, device=device)
    got = ttnn.to_torch(ResNet(device, weights)(Map(given, arguments.size))).flatten().float()
    ttnn.close_device(device)

    expected = torch_resnet(x, weights).flatten()
    error = (got - expected).norm() / expected.norm()
    print(f"class {got.argmax()} (torch: {expected.argmax()}), relative L2 error {error:.2%}")


if __name__ == "__main__":
    main()
