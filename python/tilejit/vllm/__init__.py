"""The plug-in for vLLM, which `TILEJIT_VLLM=1` turns on. `report` tells what it has done."""

from tilejit.vllm._report import Report, report

__all__ = ["Report", "report"]
