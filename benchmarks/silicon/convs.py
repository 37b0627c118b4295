"""Convolutions of four models. The published time is that of the last program, without the halo before it."""

from typing import Any, NamedTuple

import torch
import ttnn

from ttprobe import Param, hookimpl, tt


class Conv(NamedTuple):
    channels: tuple[int, int]
    image: tuple[int, int]
    sharding: str
    options: dict[str, Any]
    stride: int = 1
    padding: int = 1
    groups: int = 1
    weights: Any = ttnn.bfloat8_b
    output: Any = ttnn.bfloat16
    fidelity: str = "LoFi"
    fp32: bool = False


REUSED = {"enable_activation_reuse": True, "enable_act_double_buffer": True}
DOUBLED = {"enable_act_double_buffer": True, "enable_weights_double_buffer": True}
CONVS = {
    "vae": Conv((4, 512), (128, 128), "HEIGHT", {}),
    "unet": Conv((4, 16), (1056, 160), "HEIGHT", REUSED, output=ttnn.bfloat8_b),
    "sdxl": Conv((640, 640), (64, 64), "BLOCK", DOUBLED, stride=2, fidelity="HiFi2", fp32=True),
    "segformer": Conv((576, 576), (8, 8), "WIDTH", {}, padding=0, groups=576, weights=ttnn.bfloat16),
}


@hookimpl
def parameters():
    return {"conv": Param(list(CONVS), "by its model", list(CONVS))}


@hookimpl
def requires():
    return {"l1_small_size": 32768}


@hookimpl
def setup_tensors(device, case):
    conv = CONVS[case.conv]
    inputs, outputs = conv.channels
    x = torch.randn(1, *conv.image, inputs).bfloat16()
    weights, bias = (
        torch.randn(outputs, inputs // conv.groups, 3, 3).bfloat16(),
        torch.randn(outputs).bfloat16(),
    )
    on_device = tt.upload(x.reshape(1, 1, -1, inputs), device)
    on_host = (ttnn.from_torch(each, ttnn.float32) for each in (weights, bias.reshape(1, 1, 1, -1)))
    _, prepared = convolve(device, conv, on_device, *on_host, return_weights_and_bias=True)
    return (x, weights, bias), (on_device, *prepared)


def convolve(device, conv, x, weights, bias, **options):
    layout = getattr(ttnn.TensorMemoryLayout, f"{conv.sharding}_SHARDED")
    return ttnn.conv2d(
        input_tensor=x,
        weight_tensor=weights,
        bias_tensor=bias,
        device=device,
        batch_size=1,
        in_channels=conv.channels[0],
        out_channels=conv.channels[1],
        input_height=conv.image[0],
        input_width=conv.image[1],
        kernel_size=(3, 3),
        stride=2 * (conv.stride,),
        padding=2 * (conv.padding,),
        groups=conv.groups,
        dtype=conv.output,
        conv_config=ttnn.Conv2dConfig(
            weights_dtype=conv.weights, shard_layout=layout, config_tensors_in_dram=True, **conv.options
        ),
        compute_config=tt.compute_config(device, conv.fidelity, fp32=conv.fp32, l1_acc=False, approx=True),
        slice_config=ttnn.Conv2dL1FullSliceConfig,
        **options,
    )


@hookimpl
def build_op(device, case, tensors):
    return lambda: convolve(device, CONVS[case.conv], *tensors[1])


@hookimpl
def reference(case, tensors):
    conv, (x, weights, bias) = CONVS[case.conv], (each.float() for each in tensors[0])
    y = torch.conv2d(x.permute(0, 3, 1, 2), weights, bias, conv.stride, conv.padding, groups=conv.groups)
    return y.permute(0, 2, 3, 1).reshape(1, 1, -1, conv.channels[1])
