"""examples/generate.cpp, against Transformers."""

import subprocess
from pathlib import Path

import pytest
import torch
from catalog import CHECKPOINTS
from families import DEVICE, error_of, load_stock, needs_gpu, tiny, tokens

PROGRAM = Path(__file__).parents[3] / "build/bin/example_generate"
STEPS = 12
LLAMA_3 = {"rope_type": "llama3", "rope_theta": 5e5, "original_max_position_embeddings": 64}
LLAMA_3 |= {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}


def run(*arguments):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True)


def generate(model, prompts, tmp_path, steps=STEPS):
    """The first prompt's new tokens, and the logits that each was chosen by."""
    texts = (",".join(map(str, prompt)) for prompt in prompts)
    ran = run(model, *texts, "--steps", steps, "--logits", tmp_path / "logits")
    assert ran.returncode == 0, ran.stderr
    logits = torch.frombuffer(bytearray((tmp_path / "logits").read_bytes()), dtype=torch.float32)
    return [int(each) for each in ran.stdout.splitlines()[0].split(",")], logits.view(steps, -1)


def check(stored, plain, prompt, tmp_path):
    made, logits = generate(stored, [prompt], tmp_path)
    assert made == logits.argmax(1).tolist()
    text = torch.tensor([prompt + made[:-1]], device=DEVICE)
    stock, exact = (
        load_stock(plain, dtype)(text).logits[0, -STEPS:].cpu()
        for dtype in (torch.bfloat16, torch.float32)
    )
    # So few rows leave more to chance than `assert_as_accurate` allows for.
    assert error_of(logits, exact) <= 1.5 * error_of(stock, exact)


@needs_gpu
@pytest.mark.parametrize("name", ["bf16", "gptq", "awq", "int4-zp"])
def test_smollm_has_transformers_logits(name, tmp_path):
    checkpoint = CHECKPOINTS[name]
    check(checkpoint.stored, checkpoint.plain, checkpoint.texts[0], tmp_path)


@needs_gpu
@pytest.mark.parametrize(
    ("family", "keys"), [("llama", {"rope_parameters": LLAMA_3}), ("qwen2", {}), ("qwen3", {})]
)
def test_each_family_has_transformers_logits(family, keys, tmp_path):
    tiny(family, **keys).save_pretrained(tmp_path / "model")
    check(tmp_path / "model", tmp_path / "model", tokens(1, 200)[0].tolist(), tmp_path)


@needs_gpu
@pytest.mark.parametrize("name", ["bf16", "gptq"])
def test_logits_have_the_same_bits_alone_in_a_batch_and_fed_back(name, tmp_path):
    model, text = (
        CHECKPOINTS[name].stored,
        [it for each in CHECKPOINTS[name].texts for it in each] * 9,
    )
    prompt = text[:1020]
    made, alone = generate(model, [prompt], tmp_path)
    others = [text[start : 9 * start] for start in range(1, 64)]
    assert torch.equal(generate(model, [prompt, *others], tmp_path)[1], alone)
    assert torch.equal(generate(model, [prompt + made[:-1]], tmp_path, 1)[1][0], alone[-1])


@pytest.mark.parametrize(
    ("family", "prompt", "cause"),
    [
        ("llama", "1,x", "a prompt must be ids below 384"),
        ("llama", "384", "a prompt must be ids below 384"),
        ("llama", "1,2", "has no safetensors file"),
        ("gemma", "1,2", "model_type must be"),
    ],
)
def test_bad_input_is_named(family, prompt, cause, tmp_path):
    tiny(family).config.save_pretrained(tmp_path)
    ran = run(tmp_path, prompt)
    assert ran.returncode == 1
    assert cause in ran.stderr
