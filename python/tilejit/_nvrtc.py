"""Finds NVRTC in NVIDIA's pip packages."""

import ctypes
import functools
import importlib.util
import os
from pathlib import Path

_LIBRARIES = ("cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12")


@functools.cache
def open_packaged_nvrtc() -> None:
    """Opens each version that is installed, since the runtime prefers one that is open."""
    package = importlib.util.find_spec("nvidia")
    if package is None or os.environ.get("TILEJIT_NVRTC"):
        return
    for library in _LIBRARIES:
        for folder in package.submodule_search_locations or ():
            if (path := Path(folder, library)).is_file():
                ctypes.CDLL(str(path))
                break
