"""tilejit for PyTorch 2.6 or newer. It is for inference: asking for a gradient is an error.

Importing this also lets `torch.compile` trace `tilejit.gemm`, the other ops and `Plan.run`.
"""

from tilejit.torch import _tracing
from tilejit.torch._accelerate import accelerate
from tilejit.torch._linear import gated_linear, linear

_tracing.install()

__all__ = ["accelerate", "gated_linear", "linear"]
