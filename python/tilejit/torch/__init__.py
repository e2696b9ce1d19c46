"""tilejit for PyTorch 2.6 or newer.

Importing this registers tilejit's operators, which a saved graph needs before it is loaded.
"""

import torch

if torch.__version__ < "2.6.0.dev0":  # PyTorch's version compares as a version, not as text.
    raise ImportError(f"tilejit needs PyTorch 2.6 or newer, but this is {torch.__version__}")

from tilejit.torch import _launch  # noqa: F401
from tilejit.torch._accelerate import accelerate, restore
from tilejit.torch._linear import gated_linear, linear
from tilejit.torch._pretrained import from_pretrained
from tilejit.torch._report import Report, report
from tilejit.torch._warm import warm

__all__ = [
    "Report",
    "accelerate",
    "from_pretrained",
    "gated_linear",
    "linear",
    "report",
    "restore",
    "warm",
]
