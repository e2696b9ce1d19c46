"""Gives the tests a GPU, or else makes the CPU pass for an H100. Import it before vLLM."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

# Asking PyTorch would open the real driver, if there is one.
IS_HIDDEN = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
DEVICE = "cuda" if not IS_HIDDEN and torch.cuda.is_available() else "cpu"

sys.path.insert(0, str(Path(__file__).parents[2] / "support"))
os.environ.update(TILEJIT_VLLM="1", HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1")
os.environ.update(VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo")


def pretend():
    import cpu_kernels

    cpu_kernels.install()
    os.environ["VLLM_DISABLE_SHARED_EXPERTS_STREAM"] = "1"
    sys.setdlopenflags(os.RTLD_LAZY)  # vLLM's extensions name functions that the mock lacks.
    torch.accelerator.current_device_index = lambda: 0
    torch.accelerator.max_memory_allocated = lambda: 0
    torch.accelerator.synchronize = torch.accelerator.empty_cache = lambda: None

    import humming.device
    import vllm.platforms
    from vllm.platforms.cuda import NonNvmlCudaPlatform
    from vllm.platforms.interface import DeviceCapability

    def constant(value):
        return classmethod(lambda cls, device_id=0: value)

    class H100(NonNvmlCudaPlatform):
        device_type, dispatch_key, dist_backend = "cpu", "CPU", "gloo"
        get_device_capability = constant(DeviceCapability(9, 0))
        get_device_name = constant("NVIDIA H100 80GB HBM3")
        get_device_total_memory = constant(80 << 30)
        num_compute_units = constant(132)
        is_arch_support_pdl = constant(True)
        is_integrated_gpu = constant(False)

    vllm.platforms.current_platform = H100()
    # vLLM asks Humming, its kernels for packed weights, which would ask the driver.
    card = SimpleNamespace(index=0, sm_major=9, sm_minor=0, sm_version=90, is_ppu=False)
    humming.device.get_device_index = lambda device=None: 0
    humming.device.DeviceInfo._get_value = lambda info: card
    humming.device.DeviceInfo._instances[0] = humming.device.DeviceInfo(-1)


if DEVICE == "cpu":
    pretend()
