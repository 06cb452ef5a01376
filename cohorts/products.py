"""The product of a network's linear layer. This module needs torch alone."""

import platform

import torch
from torch import Tensor

# torch's usual library for products, MKL, runs at half speed on AMD's processors. oneDNN does not.
HAS_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
WORTH_ONEDNN = 1 << 22  # multiplications. It has a fixed cost, and a larger one for each new shape


def affine(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `inputs @ weight.T + bias`, as `torch.nn.functional.linear` does."""
    if HAS_ONEDNN and inputs.is_cpu and _suits_onednn(inputs, weight):
        bias = None if bias is None else bias.contiguous()  # oneDNN ignores its stride
        # The call that torch.compile makes for such a layer. It has no gradient.
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return outputs
    return torch.nn.functional.linear(inputs, weight, bias)


def _suits_onednn(inputs: Tensor, weight: Tensor) -> bool:
    return (
        inputs.numel() * len(weight) >= WORTH_ONEDNN
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        and inputs.dtype == torch.float32
        and (weight.is_contiguous() or weight.T.is_contiguous())  # or else it is 1,000 times slower
    )
