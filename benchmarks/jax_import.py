"""Importing and recording a 4-layer Flax transformer, against JAX's own first `jit(grad)` call.

Each runs once, in a fresh process, on wall time. Run with `python -m benchmarks.jax_import`.
"""

import subprocess
import sys
import time

TARGET = 3


def measure(way: str) -> float:
    import jax
    from flax import linen

    import graphlab as gl

    class Transformer(linen.Module):
        @linen.compact
        def __call__(self, tokens):
            h = linen.Embed(1000, 128)(tokens)
            for _ in range(4):
                h += linen.SelfAttention(4)(linen.LayerNorm()(h), linen.make_causal_mask(tokens))
                h += linen.Dense(128)(linen.gelu(linen.Dense(512)(linen.LayerNorm()(h))))
            return linen.Dense(1000)(h)

    def loss(params, tokens):
        log_p = jax.nn.log_softmax(Transformer().apply(params, tokens[:, :-1]))
        return -jax.numpy.take_along_axis(log_p, tokens[:, 1:, None], -1).mean()

    tokens = jax.random.randint(jax.random.key(0), (4, 33), 0, 1000)
    params = jax.block_until_ready(jax.jit(Transformer().init)(jax.random.key(1), tokens))
    debugger, start = gl.Debugger, time.perf_counter()
    if way == "jax":
        jax.block_until_ready(jax.jit(jax.grad(loss))(params, tokens))
    else:
        assert debugger(gl.from_jax(loss, params, tokens)).error is None
    return time.perf_counter() - start


def main() -> None:
    command = [sys.executable, "-m", "benchmarks.jax_import"]
    peer, ours = (float(subprocess.check_output([*command, way])) for way in ("jax", "graphlab"))
    print(
        f"Target: at most {TARGET} times. {ours:.1f} s against {peer:.1f} s, {ours / peer:.1f} "
        "times."
    )


if __name__ == "__main__":
    print(measure(sys.argv[1])) if sys.argv[1:] else main()
