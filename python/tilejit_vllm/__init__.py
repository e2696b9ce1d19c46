"""The entry point that vLLM calls in each of its processes.

It is outside the package `tilejit`, so that without the variable nothing else is imported.
"""

import os


def register() -> None:
    """Turns the plug-in on if TILEJIT_VLLM is 1."""
    value = os.environ.get("TILEJIT_VLLM", "")
    if value not in ("", "0", "1"):
        raise ValueError(f"TILEJIT_VLLM is {value!r}, but must be 0 or 1")
    if value == "1":
        # vLLM only logs a failure to import an entry point, but stops if calling it fails.
        from tilejit.vllm._hooks import install

        install()
