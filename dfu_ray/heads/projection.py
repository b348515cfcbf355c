"""The projection in front of the banks: Fig. 3 of the CKB paper."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

#: From a loss's gradient for a function's result, its gradients for that function's parameters.
Pullback = Callable[[Tensor], list[Tensor]]


class Projection(nn.Sequential):
    """Without a `width` it is empty. The linear layers have no bias, since batch normalisation would subtract it."""

    def __init__(self, columns: int, width: int | None) -> None:
        layers: list[nn.Module] = []
        for inputs in (columns, width, width) if width else ():
            layers += [nn.Linear(inputs, width or 0, bias=False), nn.BatchNorm1d(width or 0), nn.ReLU()]
        super().__init__(*layers[:-1])
        self._pairs: list[tuple[Any, Any]] = list(zip(layers[::3], layers[1::3], strict=True))
        self._buffers_for_gradients: dict[int, Tensor] = {}

    def _weight_gradient(self, layer: int, upstream: Tensor, inputs: Tensor) -> Tensor:
        """In the same memory at every step: a new megabyte would come from the system, page by page."""
        kept = self._buffers_for_gradients.get(layer)
        self._buffers_for_gradients[layer] = gradient = torch.mm(upstream.T, inputs, out=kept)
        return gradient

    def traced(self, x: Tensor, dtype: torch.dtype | None = None) -> tuple[Tensor, Pullback]:
        """The projected samples, and the backward pass. The products run in `dtype`."""
        h, trail = x.to(dtype) if self._pairs else x, []
        for layer, (linear, norm) in enumerate(self._pairs):
            inputs, weight = h.relu_() if layer else h, linear.weight.to(h.dtype)
            z = nn.functional.linear(inputs, weight)
            h, *moments = torch.native_batch_norm(
                z, norm.weight, norm.bias, norm.running_mean, norm.running_var, self.training, norm.momentum, norm.eps
            )
            trail.append((layer, inputs, weight, (z, norm.weight, None, None, *moments, True, norm.eps)))

        def pullback(upstream: Tensor) -> list[Tensor]:
            gradients: list[Tensor] = []
            for layer, inputs, weight, normalised in reversed(trail):
                upstream, *for_norm = _norm_backward(upstream.to(inputs.dtype), *normalised, (True, True, True))
                gradients[:0] = self._weight_gradient(layer, upstream, inputs).to(x.dtype), *for_norm
                if layer:
                    upstream = _relu_backward(upstream @ weight, inputs, 0)
            return gradients

        return h.to(x.dtype), pullback


_norm_backward = torch.ops.aten.native_batch_norm_backward.default
_relu_backward = torch.ops.aten.threshold_backward.default
