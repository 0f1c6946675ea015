"""Imported JAX functions, against jax.grad. A warning of the import's own check fails a test."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from flax import linen, nnx
from jax import lax

import graphlab as gl
from graphlab.interop.jax.primitives import CONVERTERS

pytestmark = pytest.mark.xdist_group("jax")
X = np.random.default_rng(0).standard_normal((4, 3)).astype("float32")


def assert_as_in_jax(function, x):
    debugger = gl.explore(function, jnp.asarray(x)).debugger
    value, grad = jax.value_and_grad(function)(x)
    np.testing.assert_allclose(debugger.value(debugger.loss), value, 2e-5, 1e-6)
    np.testing.assert_allclose(debugger.grad("x"), grad, 2e-4, 1e-5)
    return debugger


def types(debugger):
    return {node.type for node in debugger.graph.operations}


OURS = [
    lambda x: jax.nn.relu(x @ x.T).mean() + jax.nn.gelu(x).var(),
    lambda x: jax.nn.log_softmax(x)[1, 2] + jax.nn.softmax(x, 0)[0].prod(),
    lambda x: jnp.einsum("ij,kj,ki->", x, x, x @ x.T) + jax.vmap(jnp.dot)(x, x**2).max(),
    lambda x: jnp.pad(x[::2, ::-1], 1).cumsum(1).std() + jnp.stack(jnp.split(x, 2)).min(),
    lambda x: jax.nn.softplus(x).sum() + jnp.where(x > 0, x, jnp.expm1(x)).sum(),
    lambda x: lax.conv(x[None, None], x[None, None, :2, :2], (2, 1), "SAME").sum() ** 2,
    lambda x: jax.checkpoint(jax.jit(lambda z: jnp.tanh(z) * lax.stop_gradient(z)))(x).sum(),
    lambda x: lax.scan(lambda c, r: (jnp.sin(c * r), c), x[0], x, reverse=True)[1][1].sum(),
    lambda x: lax.fori_loop(0, 3, lambda i, c: c * x.sum() + i, 1.0),
    lambda x: jnp.linalg.slogdet(x.T @ x)[1] + jnp.linalg.solve(x[:3], x[3]).sum(),
    lambda x: jnp.linalg.inv(x[1:])[0].sum() + jnp.linalg.det(x[:3]),
    lambda x: jnp.linalg.cholesky(x[:3] + 9 * jnp.eye(3)).std(),
    *(
        lambda x, left=left, turned=turned: lax.linalg.triangular_solve(
            x[:3] + 9 * jnp.eye(3), x[1:], left_side=left, lower=True, transpose_a=turned
        ).std()
        for left in (True, False)
        for turned in (True, False)
    ),
]
FOREIGN = [
    lambda x: jnp.sort(x)[jnp.array([0, 9, 1])].sum() + x.at[1].set(x[0] ** 2).std(),
    lambda x: jnp.linalg.eigh(x.T @ x)[1].std() + jnp.linalg.svd(x, False)[1].sum(),
    lambda x: (jax.random.normal(jax.random.key(1), x.shape) * x).sum(),
    lambda x: jnp.linalg.cholesky(x[:3] + 9 * jnp.eye(3), symmetrize_input=False).std(),
    lambda x: jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(x.T @ x), x[0]).sum(),
    lambda x: lax.top_k(x, 2)[0].sum() + (x % 0.3).sum(),
    lambda x: (x.astype(jnp.bfloat16) * 3).astype(jnp.float32).sum(),
]
AT_KINKS = [
    jnp.abs, jnp.sqrt, jax.nn.relu, jax.nn.leaky_relu, jnp.linalg.norm, jnp.max,
    lambda x: jnp.clip(x, 0, 1), lambda x: jnp.sqrt(jnp.maximum(x - 2, 0)), lambda x: x**x,
    lambda x: jnp.hypot(x, x), lambda x: jnp.arctan2(x, x), lambda x: x**0,
    lambda x: (x - 2) ** (x + 2),
    lambda x: jnp.linalg.cholesky(-jnp.diag(x)), lambda x: jnp.linalg.inv(jnp.outer(x, x)),
    lambda x: jnp.where(x > 0, jnp.log(x), 0), lambda x: jnp.sqrt(jax.nn.relu(x - 2)),
]  # fmt: skip


@pytest.mark.parametrize("function", OURS + FOREIGN)
def test_primitives(function):
    debugger = assert_as_in_jax(function, X)
    assert any(name.startswith("Jax") for name in types(debugger)) == (
        function in FOREIGN and function is not FOREIGN[2]
    )
    assert {node.source.file for node in debugger.graph.operations if not node.is_leaf} == {
        __file__
    }


@pytest.mark.parametrize("function", AT_KINKS)
def test_kinks_and_nans(function):
    assert_as_in_jax(lambda x: function(x).sum(), np.array([0, 0, 1, 1], "float32"))


@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
@pytest.mark.parametrize("follow", [gl.trace, lambda f, x: gl.grad(f)(x)])
def test_tracing_points_to_the_importer(follow, convert):
    with pytest.raises((TypeError, gl.GraphlabError), match=r"gl\.from_jax"):
        follow(lambda x: jnp.tanh(x).sum(), convert(X))


def test_a_foreign_node_to_second_order():
    def f(x):
        return (jnp.sort(x) ** 3 * jnp.arange(3)).sum()

    graph = gl.from_jax(f, X)
    (first,) = gl.gradients(graph.outputs[0], ["x"])
    second = gl.Session(graph).run(gl.gradients(first, ["x"]))[0]
    np.testing.assert_allclose(second, jax.grad(lambda x: jax.grad(f)(x).sum())(X), 1e-5)


def test_a_branch_is_guarded_and_a_scan_has_steps():
    def f(x):
        total, _ = lax.scan(lambda c, row: (c + row.sum(), None), 0.0, x)
        return lax.cond(total > 0, lambda: 2 * total, lambda: -3 * total)

    debugger = gl.explore(f, jnp.ones((2, 1))).debugger
    assert debugger.value("scan/step_1/add") == 2 and debugger.grad("x").tolist() == [[2], [2]]
    debugger.feed({"x": -np.ones((2, 1))})
    assert debugger.grad("x").tolist() == [[-3], [-3]]


class Linen(linen.Module):
    @linen.compact
    def __call__(self, tokens):
        h = linen.Embed(7, 4)(tokens)
        h = linen.LayerNorm()(h + linen.SelfAttention(2)(h))
        h = linen.Dropout(0.2, deterministic=False)(h)
        return linen.Dense(1, name="head")(linen.relu(linen.Dense(5, name="hidden")(h)))


class Nnx(nnx.Module):
    def __init__(self, rngs):
        self.hidden, self.head = nnx.Linear(3, 5, rngs=rngs), nnx.Linear(5, 1, rngs=rngs)
        self.norm, self.drop = nnx.BatchNorm(5, rngs=rngs), nnx.Dropout(0.2, rngs=rngs)

    def __call__(self, x):
        return self.head(self.drop(nnx.relu(self.norm(self.hidden(x)))))


def of_linen():
    tokens, key = jnp.array([[1, 5, 2]]), jax.random.PRNGKey(0)
    params = Linen().init(key, tokens)["params"]

    def loss(params, tokens, key):
        return (Linen().apply({"params": params}, tokens, rngs={"dropout": key}) ** 2).mean()

    return (
        loss,
        (params, tokens, key),
        "params.hidden.kernel",
        "Linen/hidden/",
        jax.grad(loss)(params, tokens, key)["hidden"]["kernel"],
    )


def of_nnx():
    def loss(model, x):
        return (model(x) ** 2).mean()

    wanted = nnx.grad(loss)(Nnx(nnx.Rngs(0)), X).hidden.kernel[...]
    return loss, (Nnx(nnx.Rngs(0)), X), "model.hidden.kernel", "hidden/", wanted


def of_equinox():
    def loss(model, x):
        return (jax.vmap(model)(x) ** 2).mean()

    model = eqx.nn.MLP(3, 1, 5, 1, key=jax.random.key(0))
    return (
        loss,
        (model, X),
        "model.layers.0.weight",
        "layers/0/",
        eqx.filter_grad(loss)(model, X).layers[0].weight,
    )


@pytest.mark.parametrize(
    "build", [pytest.param(of_linen, marks=pytest.mark.slow), of_nnx, of_equinox]
)
def test_models_keep_their_paths_and_a_relu_can_be_swapped(build):
    loss, args, weight, scope, wanted = build()
    debugger = gl.explore(loss, *args).debugger
    np.testing.assert_allclose(debugger.grad(weight), wanted, 1e-4, 1e-6)
    assert f"{scope}matmul" in debugger.graph
    assert all(x.severity == "note" for x in gl.diagnose(debugger).findings)
    debugger.rules.use("Relu", "zero")
    assert debugger.grad(weight) is None


@pytest.mark.parametrize("factor", [3, 2])
def test_a_custom_vjp_keeps_its_rule_and_is_checked(factor):
    @jax.custom_vjp
    def cube(x):
        return x**3

    cube.defvjp(lambda x: (x**3, x), lambda x, g: (factor * g * x**2,))
    debugger = assert_as_in_jax(lambda x: cube(x).sum(), X)
    findings = [(x.kind, x.operation.type) for x in gl.diagnose(debugger).findings]
    assert findings == [("wrong-rule", "Cube")] * (factor == 2)


def test_a_custom_vjp_that_closes_over_an_array():
    weights = jnp.arange(3.0)
    scaled = jax.custom_vjp(lambda x: x * weights)
    scaled.defvjp(lambda x: (scaled(x), None), lambda _, g: (g * weights,))
    assert_as_in_jax(lambda x: scaled(x).sum(), X)


def test_numpy_code_may_have_data_of_jaxs():
    debugger = gl.explore(
        lambda w, x: np.sin(w).dot(np.asarray(x)), np.zeros(2), jnp.ones(2)
    ).debugger
    assert debugger.grad("w").tolist() == [1, 1]


def test_a_relu_of_the_users_is_not_taken_for_jaxs():
    relu = jax.custom_jvp(lambda x: jnp.maximum(x, 0))
    relu.defjvp(lambda xs, ts: (relu(*xs), 5 * ts[0]))
    assert "Relu" not in types(assert_as_in_jax(lambda x: relu(x).sum(), X))


def test_what_cannot_be_imported_or_checked_is_said(monkeypatch):
    with pytest.raises(gl.GraphError, match=r"jit can trace.*test_jax.py"):
        gl.from_jax(lambda x: x.sum() if x.sum() > 0 else 0, X)
    with pytest.raises(gl.UnsupportedOpError, match=r"test_jax.py.*complex"):
        gl.from_jax(lambda x: abs(jnp.fft.fft(x)).sum(), X)
    with pytest.warns(gl.GraphlabWarning, match=r"jax.grad fails"):
        graph = gl.from_jax(lambda x: lax.while_loop(lambda y: y < 9, lambda y: y * x, x), 2.0)
    assert gl.Debugger(graph).grad("x") == 32
    monkeypatch.setitem(CONVERTERS, "abs", gl.ops.abs)
    with pytest.warns(gl.GraphlabWarning, match="gradient of x differs"):
        gl.from_jax(lambda x: jnp.abs(x), 0.0)


def gaussian_process(m, linalg, theta):
    x = np.linspace(0, 3, 8)
    kernel = m.exp(theta[0]) * m.exp(-((x[:, None] - x) ** 2) / theta[1] ** 2) + theta[2] * m.eye(8)
    factor = m.linalg.cholesky(kernel)
    return np.sin(x) @ linalg.cho_solve((factor, True), np.sin(x)) / 2 + m.log(m.diag(factor)).sum()


def kalman_filter(m, linalg, theta):
    move, look = m.array([[1, theta[0]], [0, theta[1]]]), m.array([[1.0, 0.5]])
    mean, cov, loss = m.zeros(2), m.eye(2), 0
    for seen in (0.3, 0.9, 1.1, 2.0):
        mean, cov = move @ mean, move @ cov @ move.T + theta[2] * m.eye(2)
        spread, surprise = look @ cov @ look.T + 0.1, seen - look @ mean
        gain = cov @ look.T @ m.linalg.inv(spread)
        mean, cov = mean + gain @ surprise, cov - gain @ look @ cov
        loss = loss + m.linalg.slogdet(spread)[1] + surprise @ m.linalg.solve(spread, surprise)
    return loss


def ode(m, linalg, theta):
    def slope(z):
        return m.array([theta[0] * z[0] - z.prod(), theta[1] * z.prod() - theta[2] * z[1]])

    path = [linalg.expm(m.outer(theta[:2], theta[1:]))[0]]
    for _ in range(10):
        path.append(path[-1] + 0.1 * slope(path[-1] + 0.05 * slope(path[-1])))
    return m.interp(m.array([0.25, 0.72]), m.linspace(0, 1, 11), m.stack(path)[:, 1]).sum()


@pytest.mark.parametrize("program", [gaussian_process, kalman_filter, ode])
def test_scientific_numpy_agrees_with_jax(program):
    theta = np.array([0.4, 0.9, 0.2])
    with jax.enable_x64(True):
        wanted = jax.value_and_grad(lambda t: program(jnp, jax.scipy.linalg, t))(theta)
    found = gl.value_and_grad(lambda t: program(np, scipy.linalg, t))(theta)
    np.testing.assert_allclose(np.r_[found], np.r_[wanted], 1e-9)
