"""Starts an engine in this process and runs a job's steps. usage: run_engine.py JOB RESULTS

The results are written after each step, so those before a failure are kept.
"""

import dataclasses
import json
import os
import random
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from vllm import LLM, SamplingParams
from vllm.compilation.counter import compilation_counter
from vllm.lora.request import LoRARequest


class Steps:
    def __init__(self, job):
        self.model = Path(job["arguments"]["model"])
        self.texts = job["texts"]
        self.adapter = job["adapter"] and LoRARequest("adapter", 1, job["adapter"])
        self.llm = LLM(**job["arguments"])

    def _generate(self, prompts, tokens=1, **options):
        parameters = SamplingParams(
            max_tokens=tokens, seed=0, ignore_eos=True, detokenize=False, **options
        )
        prompts = [{"prompt_token_ids": each} for each in prompts]
        return self.llm.generate(prompts, parameters, use_tqdm=False, lora_request=self.adapter)

    def _score(self, texts, start=1):
        """The log-probabilities of these texts' tokens from `start` on, in one batch."""
        return [
            output.prompt_logprobs[place][text[place]].logprob
            for text, output in zip(texts, self._generate(texts, prompt_logprobs=0), strict=True)
            for place in range(start, len(text))
        ]

    def _continue(self, prompts, tokens):
        """The tokens that are sampled after each prompt, and their log-probabilities."""
        outputs = [each.outputs[0] for each in self._generate(prompts, tokens, logprobs=0)]
        logprobs = [
            [step[token].logprob for token, step in zip(it.token_ids, it.logprobs, strict=True)]
            for it in outputs
        ]
        return [list(it.token_ids) for it in outputs], logprobs

    def measure(self):
        """Decoding cannot be made to follow a text, so what it samples is scored afterwards."""
        start = 8
        result = {
            "together": self._score(self.texts),
            "alone": [p for text in self.texts for p in self._score([text])],
            "decoded": [],
            "rescored": [],
        }
        for texts in (self.texts, self.texts[:1]):
            prompts = [text[:start] for text in texts]
            tokens, logprobs = self._continue(prompts, 24)
            result["decoded"] += [p for each in logprobs for p in each]
            whole = [prompt + rest for prompt, rest in zip(prompts, tokens, strict=True)]
            result["rescored"] += self._score(whole, start)
        return result

    def describe(self):
        """The plug-in's report, and how often a prefill and two steps of decoding launch ours."""
        import tilejit.vllm

        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            self._generate(self.texts[:1], 3)
            torch.cuda.synchronize()
        launches = sum(it.count for it in profile.key_averages() if it.key.startswith("tilejit_"))
        return dataclasses.asdict(tilejit.vllm.report()) | {"launches": launches}

    def compilation(self):
        config = self.llm.llm_engine.vllm_config.compilation_config
        return dataclasses.asdict(compilation_counter) | {
            "cache": config.cache_dir,
            "graphs": config.cudagraph_mode.name,
        }

    def random_lengths(self):
        """How many tokens each batch asked for, and how many it got."""
        draw = random.Random(0)
        text = [token for each in self.texts for token in each] * 2
        counts = []
        for _ in range(24):
            lengths = [round(2 ** draw.uniform(0, 9.5)) for _ in range(draw.randint(1, 16))]
            tokens, _ = self._continue([text[:length] for length in lengths], 2)
            counts.append((2 * len(lengths), sum(map(len, tokens))))
        return counts

    def in_batches(self):
        """One request alone, and then at some place among others, of which some are long."""
        draw = random.Random(0)
        request, text = self.texts[4], [token for each in self.texts for token in each]
        results = {}
        for size in (1, 2, 5, 64):
            others = [text[: draw.randint(2, len(text))] for _ in range(size - 1)]
            place = draw.randrange(size)
            batch = [*others[:place], request, *others[place:]]
            output = self._generate(batch, 12, logprobs=5, prompt_logprobs=0)[place]
            steps = [*output.prompt_logprobs[1:], *output.outputs[0].logprobs]
            results[size] = [{token: it.logprob for token, it in step.items()} for step in steps]
        return results

    def _load(self):
        weights = load_file(self.model / "model.safetensors").items()
        self.llm.collective_rpc("reload_weights", kwargs={"weights_iterator": iter(weights)})

    def reload(self):
        self._load()
        return self.measure()

    def sleep_1(self):
        self.llm.sleep(level=1)
        self.llm.wake_up()
        return self.measure()

    def sleep_2(self):
        self.llm.sleep(level=2)
        self.llm.wake_up(tags=["weights"])
        self._load()
        self.llm.wake_up(tags=["kv_cache"])
        return self.measure()


if __name__ == "__main__":
    job, results, began = json.loads(Path(sys.argv[1]).read_text()), {}, time.monotonic()
    steps = Steps(job)
    for step in job["steps"]:
        print(f"Step {step} begins after {time.monotonic() - began:.0f} s.")
        results[step] = getattr(steps, step)()
        Path(sys.argv[2]).write_text(json.dumps(results))
    os._exit(0)  # An orderly end takes seconds.
