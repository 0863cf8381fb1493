"""Matrix products through oneDNN, for x86 CPUs. torch's compiler uses the same two operators.

`torch.nn.Linear` lays a bfloat16 weight out anew at every call, which takes half the time of a step that
writes a few tokens. In float32 it calls MKL, which on AMD's CPUs runs at under half of oneDNN's speed.
"""

from typing import Any

import torch
from torch import Tensor


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs


def arranged(weight: Tensor) -> Tensor:
    """A copy in oneDNN's own layout, of use only to `product`."""
    copy: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), None)
    return copy


class ArrangedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear, *, readable: bool = False) -> None:
        super().__init__()
        self._weight = arranged(linear.weight)
        self.weight = linear.weight if readable else None
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return product(inputs, self._weight, self.bias)


def arrange_linears(model: Any) -> None:
    """Replace the model's linear layers. It is then fit only for inference."""
    for parent in list(model.base_model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is torch.nn.Linear:
                setattr(parent, name, ArrangedLinear(child))
    # Below float32, the labels' rows of the output layer are read again.
    model.lm_head = ArrangedLinear(model.lm_head, readable=model.dtype != torch.float32)
    # Any one tensor left in the mapped file would keep all of the file in memory.
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
