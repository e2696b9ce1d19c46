"""Times Transformers' `generate` on Llama-3.1-8B with random weights, with or without tilejit.

With a static cache, Transformers compiles a step and replays it from a CUDA graph. Each result is a
line of JSON.
"""

import argparse
import json
import sys
from typing import Any

from transformers_speed import EXAMPLES, ROWS, random_model

from tilejit.torch import accelerate

sys.path.insert(0, str(EXAMPLES))

from measuring import Side, random_tokens

PROMPT, SHORT, LONG = 976, 16, 80  # The steps between the two lengths have a context near 1,024.
CACHES = ("dynamic", "static")


def seconds(model: Any, cache: str, tokens: int) -> float:
    prompt = random_tokens(model, 1, PROMPT)
    options = {"min_new_tokens": tokens, "max_new_tokens": tokens, "cache_implementation": cache}
    return Side(lambda: model.generate(prompt, **options)).time(pause=0)[0]


def warmed_model(is_stock: bool) -> Any:
    """The longer run sizes the static cache, so that nothing compiles again."""
    model = random_model(ROWS["llama-3.1-8b"], None)
    if not is_stock:
        accelerate(model)
    for cache in CACHES:
        for tokens in (LONG, SHORT):
            seconds(model, cache, tokens)
    return model


def tokens_a_second(model: Any, cache: str) -> float:
    """The difference of two runs leaves out their prefill."""
    long, short = (min(seconds(model, cache, n) for _ in range(2)) for n in (LONG, SHORT))
    return round((LONG - SHORT) / (long - short), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock", action="store_true", help="leave the model as it is")
    model = warmed_model(parser.parse_args().stock)
    for cache in CACHES:
        print(json.dumps({"cache": cache, "tokens_a_second": tokens_a_second(model, cache)}))


if __name__ == "__main__":
    main()
