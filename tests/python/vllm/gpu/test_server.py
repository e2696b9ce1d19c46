"""`TILEJIT_VLLM=1 vllm serve`, whose engine is in another process than its server."""

import pytest
from catalog import CHECKPOINTS
from comparison import distance, tolerance
from engines import STOCK, Engine, cases

SERVER = Engine(
    "server",
    "gptq",
    script="run_server.py",
    arguments={"skip_tokenizer_init": False},
    environment={"VLLM_ENABLE_V1_MULTIPROCESSING": "1"},
)


@pytest.mark.parametrize(("server", "stock"), cases((SERVER, STOCK["gptq"])))
def test_a_request_is_answered_with_stock_vllms_log_probabilities(server, stock):
    response, texts = server["complete"], CHECKPOINTS["gptq"].texts
    assert response["usage"]["completion_tokens"] == 4 * len(texts)
    logprobs = [
        logprob
        for text, choice in zip(texts, response["choices"], strict=True)
        for logprob in choice["logprobs"]["token_logprobs"][1 : len(text)]
    ]
    assert distance(logprobs, stock["measure"]["together"]) <= tolerance(stock)
    assert server.log.count("tilejit: layers taken") == 1
