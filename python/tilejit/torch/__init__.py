"""tilejit for PyTorch 2.6 or newer. It is for inference: asking for a gradient is an error.

Importing this registers tilejit's operators, which a saved graph needs before it is loaded.
"""

import torch

if torch.__version__ < "2.6.0.dev0":  # PyTorch's version compares as a version, not as text.
    raise ImportError(f"tilejit needs PyTorch 2.6 or newer, but this is {torch.__version__}")

from tilejit.torch import _launch  # noqa: F401
from tilejit.torch._accelerate import accelerate
from tilejit.torch._linear import gated_linear, linear

__all__ = ["accelerate", "gated_linear", "linear"]
