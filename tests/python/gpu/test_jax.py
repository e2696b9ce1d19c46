"""JAX's arrays, which are immutable and are computed in streams of JAX's own."""

import os

import pytest
import torch

import tilejit

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax = pytest.importorskip("jax")
if jax.default_backend() != "gpu":
    pytest.skip("JAX has no GPU", allow_module_level=True)

SIZE = 4096


def filled(value):
    return jax.numpy.full((SIZE, SIZE), value, "float32")


@jax.jit
def slowly(x):
    """Returns x, if its elements are one small power of two, after many products."""
    for _ in range(50):
        x = x @ (x / x[0, 0] / SIZE)
    return x


@pytest.mark.parametrize("in_own_stream", [False, True])
def test_a_call_waits_for_jax(in_own_stream):
    out = torch.zeros(SIZE, SIZE, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if in_own_stream else None):
        for value in (1, 2, 4, 8):
            tilejit.copy(slowly(filled(value)), out)
            assert out.unique().tolist() == [value]


def test_jax_does_not_reuse_an_array_before_it_is_read():
    out = torch.zeros(SIZE, SIZE, device="cuda")
    for value in (1, 2):
        torch.cuda._sleep(500_000_000)
        tilejit.copy(filled(value), out)
        jax.block_until_ready([filled(7) for _ in range(4)])
        assert out.unique().tolist() == [value]


def test_an_array_is_an_input_and_never_an_output():
    a, out = jax.numpy.ones((8, 64), "bfloat16"), torch.zeros(8, 8, device="cuda")
    tilejit.gemm(a, a, out)
    assert out.unique().tolist() == [64]
    with pytest.raises(tilejit.Error, match=r"out: .*immutable"):
        tilejit.gemm(a, a, jax.numpy.zeros((8, 8), "float32"))
