"""Whole models over a paged cache, with the plug-in's norms, rotation and attention."""

import checkpoints
import pytest
import torch
import transformers
from checkpoints import HEAD, KV_HEADS, VOCABULARY
from engine import load
from formats import FORMATS, Format
from hopper import DEVICE
from vllm.compilation.counter import compilation_counter
from vllm.forward_context import set_forward_context
from vllm.v1.attention.backends.flash_attn import FlashAttentionMetadata

import tilejit
import tilejit.vllm

PAGE, PAGES = 16, [[5, 2, 7], [1, 6, 3]]
DENSE = Format("bf16", FORMATS["bf16"].make, None, has_experts=False)


def tensor(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def step(rank, texts, pieces):
    """The logits of a batch in which each text has the tokens in its range."""
    places = [(index, place) for index, piece in enumerate(pieces) for place in piece]
    slots = tensor([PAGES[i][at // PAGE] * PAGE + at % PAGE for i, at in places], torch.int64)
    batch = FlashAttentionMetadata.__new__(FlashAttentionMetadata)
    batch.num_actual_tokens, batch.block_table = len(places), tensor(PAGES)
    batch.query_start_loc = tensor([0, len(pieces[0]), len(places)])
    batch.seq_lens = tensor([piece.stop for piece in pieces])
    names = rank.config.compilation_config.static_forward_context
    ids = tensor([texts[index][place] for index, place in places], torch.int64)
    with (
        rank.running() as model,
        set_forward_context(
            dict.fromkeys(names, batch), rank.config, slot_mapping=dict.fromkeys(names, slots)
        ),
    ):
        return model.compute_logits(model(ids, tensor([at for _, at in places], torch.int64)))


def serve(checkpoint, cache_dtype=torch.bfloat16, **arguments):
    """Prefills two texts, and decodes one beside a chunk of the other. Returns a distance."""
    rank = load(checkpoint, **arguments)
    for layer in rank.config.compilation_config.static_forward_context.values():
        cache = torch.full((8, PAGE, KV_HEADS, 2 * HEAD), 255, dtype=torch.uint8, device=DEVICE)
        layer.kv_cache = (
            cache.repeat(1, 1, 1, cache_dtype.itemsize).view(cache_dtype).transpose(1, 2)
        )
    texts = torch.randint(VOCABULARY, (2, 40)).tolist()
    step(rank, texts, [range(39), range(20)])
    ours = step(rank, texts, [range(39, 40), range(20, 40)]).float().cpu()
    stock = transformers.AutoModelForCausalLM.from_pretrained(
        checkpoint.folder, dtype=torch.float32
    )
    exact = stock(torch.tensor(texts)).logits
    exact = torch.cat([exact[0, 39:], exact[1, 20:]])
    return float((ours - exact).norm() / exact.norm())


MODELS = {
    "llama": lambda folder: checkpoints.llama(folder, DENSE),
    "qwen3": lambda folder: checkpoints.qwen3(folder, DENSE),
    "mistral": lambda folder: checkpoints.mistral(folder, DENSE, sliding_window=9),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("is_fused", [True, False], ids=["fused", "apart"])
def test_logits_are_those_of_transformers(name, is_fused, tmp_path, monkeypatch):
    if not is_fused:
        monkeypatch.setattr("tilejit.vllm._rotary.is_like_llama", lambda module: False)
    # A dozen roundings to bf16, each by up to 2^-9.
    assert serve(MODELS[name](tmp_path)) < 2**-6
    ops = list(tilejit.vllm.report().others.values())
    assert sorted(ops) == ["attention", "norm", "norm", "norm", *["rope"] * is_fused]


def test_an_fp8_cache(tmp_path, monkeypatch):
    """Keys and values are rounded by up to 2^-4."""
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1")
    assert serve(MODELS["qwen3"](tmp_path), torch.uint8, kv_cache_dtype="fp8") < 2**-4


@pytest.mark.parametrize("name", ["llama", "qwen3"])
def test_a_compiled_model_adds_each_residual_in_a_norm(name, tmp_path, monkeypatch):
    made, launch = [], tilejit.Plan._launch

    def launch_and_note(plan, words, call, choices):
        made.append((plan._words[0], call.has("residual")))
        launch(plan, words, call, choices)

    monkeypatch.setattr(tilejit.Plan, "_launch", launch_and_note)
    monkeypatch.setenv("VLLM_DISABLE_COMPILE_CACHE", "1")
    graphs = {"cudagraph_mode": "NONE", "custom_ops": ["none"]}
    checkpoint = MODELS[name](tmp_path)
    pieces = compilation_counter.num_piecewise_capturable_graphs_seen
    assert serve(checkpoint, enforce_eager=False, compilation_config=graphs) < 2**-6
    # Attention cuts the graph in two.
    assert compilation_counter.num_piecewise_capturable_graphs_seen == pieces + 2
    assert [adds for op, adds in made[-10:] if op == "norm"] == [False, True, True]
