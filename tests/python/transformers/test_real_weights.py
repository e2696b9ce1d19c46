"""Published models, and checkpoints that the formats' own libraries wrote."""

import gc
import math

import pytest
import torch
from catalog import CHECKPOINTS, OF_GPT2, QUANTIZED
from families import DEVICE, assert_as_accurate, load_stock, logits_of
from huggingface_hub import snapshot_download
from torch.nn.utils.rnn import pad_sequence

from tilejit.torch import from_pretrained, report


def downloaded(name):
    try:
        return snapshot_download(name, allow_patterns=["config.json", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"{name} cannot be had: {error}")


def logprobs_of(model, texts):
    """In one call, so that a layer needs one kernel."""
    ids = pad_sequence([torch.tensor(text) for text in texts], batch_first=True).to(DEVICE)
    chosen = model(ids).logits[:, :-1].float().log_softmax(-1).gather(2, ids[:, 1:, None])
    return torch.cat(
        [row[: len(text) - 1, 0] for row, text in zip(chosen, texts, strict=True)]
    ).cpu()


def bytes_on_device(model):
    """The most since the count was reset, or without a GPU, those that the model keeps."""
    if DEVICE == "cuda":
        return torch.cuda.max_memory_allocated()
    return sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers()))


@pytest.mark.parametrize("name", [*QUANTIZED, *OF_GPT2])
def test_perplexity_and_memory(name):
    """In f16, since on so short a text bf16's rounding moves even PyTorch's by about 0.5%."""
    if name in OF_GPT2:
        downloaded("openai-community/gpt2")
    checkpoint = (CHECKPOINTS | OF_GPT2)[name]
    gc.collect()
    if DEVICE == "cuda":
        torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated() if DEVICE == "cuda" else 0
    model = from_pretrained(checkpoint.stored, device_map=DEVICE, dtype=torch.float16, strict=True)
    size = (checkpoint.stored / "model.safetensors").stat().st_size
    assert bytes_on_device(model) - before <= 1.15 * size
    assert set(report(model).taken.values()) == {checkpoint.format or "f16", "f16"}
    ours, exact = logprobs_of(model, checkpoint.texts), torch.tensor(checkpoint.exact)
    assert math.exp(-ours.mean()) == pytest.approx(math.exp(-exact.mean()), rel=0.005)


@pytest.mark.parametrize("name", ["bf16", "gptq", "modelopt-nvfp4", "moe-fp8-block", "gpt-oss"])
def test_bf16_is_as_accurate_as_in_pytorch(name):
    checkpoint = CHECKPOINTS[name]
    fast = from_pretrained(checkpoint.stored, device_map=DEVICE, strict=True)
    assert fast.dtype == torch.bfloat16
    ours, stock = (
        (logprobs_of(model, checkpoint.texts) - torch.tensor(checkpoint.exact)).abs().mean()
        for model in (fast, load_stock(checkpoint.plain, torch.bfloat16))
    )
    assert ours <= 1.25 * stock


def test_smollm_in_int4_generates_what_pytorch_would():
    checkpoint = CHECKPOINTS["awq"]
    prompt = torch.tensor([checkpoint.texts[0][:8]], device=DEVICE)
    fast = from_pretrained(checkpoint.stored, device_map=DEVICE)
    text = fast.generate(prompt, max_new_tokens=8, min_new_tokens=8, do_sample=False)
    logits = load_stock(checkpoint.plain, torch.float32)(text).logits[0, 7:-1]
    # Rounding may choose between tokens that are about as likely.
    assert (logits.amax(1) - logits.gather(1, text[0, 8:, None])[:, 0]).max() < 0.1


@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "google-bert/bert-base-uncased",
        "google/vit-base-patch16-224",
        "openai/whisper-tiny",
    ],
)
def test_a_published_model_is_as_accurate(name):
    """The logits are centred. Most of Whisper's rounding error shifts a whole row, which changes no
    probability, and the size of that shift varies threefold from one input to the next."""
    folder = downloaded(name)
    fast = from_pretrained(folder, device_map=DEVICE, strict=True)
    stock, exact = (
        logits_of(type(fast).from_pretrained(folder, dtype=dtype, device_map=DEVICE))
        for dtype in (torch.bfloat16, torch.float32)
    )
    assert report(fast).share >= 0.95
    logits = (each.float() for each in (logits_of(fast), stock, exact))
    assert_as_accurate(*(each - each.mean(-1, keepdim=True) for each in logits))
