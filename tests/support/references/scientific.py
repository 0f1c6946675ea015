"""Linear algebra and special functions, from NumPy and SciPy."""

import numpy as np

from tests.support.optional import from_scipy


def on_matrices(function, count=1):
    """In float64, and rounded to the inputs' dtype afterwards."""

    def reference(*args, **kwargs):
        dtype = np.result_type(*(x.dtype if x.dtype.kind == "f" else float for x in args[:count]))
        found = function(*(x.astype(float) for x in args[:count]), *args[count:], **kwargs)
        return [y.astype(dtype) for y in found] if isinstance(found, tuple) else found.astype(dtype)

    return reference


def special(function):
    return lambda x, *rest: np.asarray(function(x.astype(float), *rest)).astype(
        np.result_type(x, np.float16)
    )


def cofactors(x):
    found = np.empty_like(x)
    for i, j in np.ndindex(x.shape[-2:]):
        found[..., i, j] = (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(x, i, -2), j, -1))
    return found


def null_spaces(x):
    u, _, vh = np.linalg.svd(x)
    return u[..., min(x.shape[-2:]) :], vh[..., min(x.shape[-2:]) :, :]


def scale_triangles(x, lower, diagonal, upper):
    return lower * np.tril(x, -1) + diagonal * np.tril(np.triu(x)) + upper * np.triu(x, 1)


def solve_triangular(a, b, lower):
    return np.linalg.solve(np.tril(a) if lower else np.triu(a), b)


REFERENCES = {
    **{
        name: on_matrices(getattr(np.linalg, name))
        for name in ("inv", "pinv", "det", "slogdet", "cholesky", "eigh", "eig", "qr")
    },
    "solve": on_matrices(np.linalg.solve, 2),
    "solve_triangular": on_matrices(solve_triangular, 2),
    "svd": on_matrices(lambda x: np.linalg.svd(x, full_matrices=False)),
    "expm": on_matrices(from_scipy("linalg.expm")),
    "cofactor_matrix": on_matrices(cofactors),
    "null_spaces": on_matrices(null_spaces),
    "scale_triangles": on_matrices(scale_triangles),
    **{
        name: special(from_scipy(f"special.{name}"))
        for name in ("gammaln", "erfinv", "ndtri", "log_ndtr")
    },
    "polygamma": special(lambda x, n=0: from_scipy("special.polygamma")(n, x)),
    "gammainc": special(
        lambda x, a, upper=False: (
            from_scipy("special.gammaincc") if upper else from_scipy("special.gammainc")
        )(a, x)
    ),
    "betainc": special(lambda x, a, b: from_scipy("special.betainc")(a, b, x)),
    "bessel": special(lambda x, order, kind: from_scipy(f"special.{kind}")(order, x)),
}
