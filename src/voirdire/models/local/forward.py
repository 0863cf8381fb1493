"""One forward pass, with logits only where they are needed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from voirdire.models.local.jobs import Job, Scoring
from voirdire.models.local.linear import ArrangedLinear


def logits_for(model: Any, jobs: Iterable[Job], tokens: list[int], **arguments: Any) -> Tensor:
    """Return [kept positions, vocabulary] on the CPU, with the logits of the jobs' labels in float32."""
    wanted = sorted(
        {token for job in jobs if isinstance(job, Scoring) for label in job.labels for token in label}
    )

    def sharpen(head: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        # Near 20, bfloat16 counts in eighths. Close labels would tie, and the first would always win.
        if not wanted or type(head) not in (torch.nn.Linear, ArrangedLinear) or output.dtype == torch.float32:
            return output
        bias = None if head.bias is None else head.bias[wanted].float()
        output = output.float()
        output[..., wanted] = torch.nn.functional.linear(inputs[0].float(), head.weight[wanted].float(), bias)
        return output

    with model.get_output_embeddings().register_forward_hook(sharpen):
        result = model(input_ids=torch.tensor([tokens], device=model.device), use_cache=False, **arguments)
    logits: Tensor = result.logits[0].cpu()
    return logits


@contextmanager
def only_at(layer: Any, positions: Tensor, length: int) -> Iterator[None]:
    """Run a layer that treats each token alone at these positions only. The others get zeros."""

    def gather(_: Any, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].index_select(1, positions)

    def scatter(_: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output.new_zeros(1, length, output.shape[2]).index_copy_(1, positions, output)

    with layer.register_forward_pre_hook(gather), layer.register_forward_hook(scatter):
        yield
