"""Loads models through vLLM's own loader, as any one rank, with no other process."""

import contextlib
import dataclasses
import gc
import tempfile
from unittest import mock

import hopper
import torch
from vllm import ModelRegistry, distributed
from vllm.config import VllmConfig, set_current_vllm_config
from vllm.engine.arg_utils import EngineArgs
from vllm.model_executor.layers.rotary_embedding import _ROPE_DICT
from vllm.model_executor.model_loader import get_model
from vllm.model_executor.model_loader.reload.inplace import reload_weights_from_iterator
from vllm.model_executor.models.qwen3_moe import Qwen3MoeForCausalLM

import tilejit
import tilejit_vllm

MAX_TOKENS = 128

# vLLM adds this too late for its first model, whose dense MLP then cannot load GPTQ weights.
Qwen3MoeForCausalLM.packed_modules_mapping["gate_up_proj"] = ["gate_proj", "up_proj"]

gc.freeze()  # vLLM collects garbage at each load, which takes long among all that it has imported.


def configure(checkpoint, **arguments):
    tilejit_vllm.register()
    # vLLM would start a process to inspect a class that it has not imported.
    for name in (*checkpoint.config["architectures"], "TransformersForCausalLM"):
        if hasattr(entry := ModelRegistry.models.get(name), "module_name"):
            ModelRegistry.register_model(name, entry.load_model_cls())
    usual = {"max_model_len": 64, "max_num_seqs": 4, "max_num_batched_tokens": MAX_TOKENS}
    usual |= {"enforce_eager": True, "skip_tokenizer_init": True, "use_tqdm_on_load": False}
    if hopper.DEVICE == "cpu":
        usual["compilation_config"] = {"custom_ops": ["none"]}  # vLLM's own kernels need a GPU.
    return EngineArgs(str(checkpoint.folder), **usual | arguments).create_engine_config()


def start_groups():
    if not torch.distributed.is_initialized():
        store = f"file://{tempfile.mkdtemp()}/store"
        distributed.init_distributed_environment(1, 0, store, 0, "gloo")
        # With no model in its config, vLLM makes the groups of every kind.
        with set_current_vllm_config(VllmConfig()):
            distributed.ensure_model_parallel_initialized(1, 1)


@dataclasses.dataclass
class Rank:
    """Its all-reduce does nothing, so a row-parallel layer gives only this rank's share."""

    config: VllmConfig
    index: int
    model: torch.nn.Module = None

    @contextlib.contextmanager
    def running(self):
        size = self.config.parallel_config.tensor_parallel_size
        place = {"world_size": size, "rank": self.index, "rank_in_group": self.index}
        with (
            mock.patch.multiple(distributed.get_tp_group(), **place, all_reduce=lambda x: x),
            mock.patch.multiple(distributed.get_ep_group(), **place),
            set_current_vllm_config(self.config),
            torch.no_grad(),
        ):
            yield self.model

    def reload(self, checkpoint):
        with self.running():
            reload_weights_from_iterator(self.config, self.model, checkpoint.tensors.items(), True)


def load(checkpoint, index=0, tp=1, shares_experts=False, **arguments):
    """With `shares_experts`, each rank has some whole experts instead of a slice of each."""
    rank = Rank(configure(checkpoint, **arguments), index)
    start_groups()
    _ROPE_DICT.clear()  # Models would share their rotary tables.
    rank.config.parallel_config.tensor_parallel_size = tp
    rank.config.parallel_config.enable_expert_parallel = shares_experts
    with rank.running():
        rank.model = get_model(vllm_config=rank.config)
    return rank


def warm_and_forbid_compiling(checkpoint, folder, tp=1):
    manifest = tilejit.Manifest.from_model(checkpoint.folder, tp=tp, max_tokens=MAX_TOKENS)
    assert tilejit.Runtime(cache_dir=folder).warm(manifest).failures == []
    tilejit.set_default_runtime(tilejit.Runtime(cache_dir=folder, on_miss="fail"))
