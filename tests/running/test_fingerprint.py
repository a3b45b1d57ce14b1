import runpy
import sys
from pathlib import Path

import pytest
from support.processes import output_of

from hpc_abc.files import fingerprint as fingerprints
from hpc_abc.files.fingerprint import fingerprint

IMPORTS = """
import collections, dataclasses, datetime, decimal, enum, fractions, functools, io, itertools, logging
import pathlib, random, re, sys, threading, types, typing
import numba, numpy as np, pandas as pd, pydantic, xarray
from scipy import interpolate, sparse, spatial, stats
"""

# Each defines f(t). Its result depends on the number that replaces the "?".
MODELS = {
    "constant": "def f(t): return ? * t",
    "global": "N = ?\ndef g(t): return N * t\ndef f(t): return [g(x) for x in [t]]",
    "closure": "def make(k): return lambda t: k * t\nf = make(?)",
    "operator": "exec('def f(t): return t ' + '+-'[? - 1] + ' 3')",
    "default": "def f(t, k=?): return k",
    "partial": "def g(t, k): return k\nf = functools.update_wrapper(functools.partial(g, k=?), g)",
    "function attribute": "def f(t): return f.k\nf.k = ?",
    "method": "class C:\n def run(s, t): return ?\nf = C().run",
    "class array": "class C: W = np.array([?])\ndef f(t): return C.W",
    "class list": "class C: W = [?]\ndef f(t): return C.W",
    "static method": "class C:\n @staticmethod\n def g(): return ?\ndef f(t): return C.g()",
    "class method": "class C:\n @classmethod\n def g(c): return ?\ndef f(t): return C.g()",
    "property": "class C:\n @property\n def k(s): return ?\n def __call__(s, t): return s.k\nf = C()",
    "cached property": "class C:\n @functools.cached_property\n def k(s): return ?\n"
    "c = C()\ndef f(t): return c.k",
    "slots": "class C: __slots__ = ('k',)\nc = C()\nc.k = ?\ndef f(t): return c.k",
    "unpicklable": "class C:\n def __reduce__(s): raise TypeError\nc = C()\nc.k = ?\ndef f(t): return c.k",
    "dataclass": "@dataclasses.dataclass\nclass C: k: list = dataclasses.field(default_factory=lambda: [?])\n"
    "def f(t): return C().k",
    "named tuple": "class C(typing.NamedTuple): k: int = ?\ndef f(t): return C().k",
    "pydantic default": "class C(pydantic.BaseModel): k: int = ?\ndef f(t): return C().k",
    "pydantic value": "class C(pydantic.BaseModel): k: int\nc = C(k=?)\ndef f(t): return c.k",
    "enum": "class C(enum.Enum): A = ?\ndef f(t): return C.A.value",
    "flag": "class C(enum.Flag): A = 8; B = ? * 16 & 48 or 64\ndef f(t): return C.A | C.B, ~C.A",
    "decorator": "def scaled(k):\n def d(g): return functools.wraps(g)(lambda t: k * g(t))\n return d\n"
    "@scaled(?)\ndef f(t): return t",
    "decorated library": "N = ?\n@functools.wraps(np.mean)\ndef f(t): return N",
    "cache": "@functools.cache\ndef f(t): return ?",
    "dispatch": "@functools.singledispatch\ndef f(t): pass\n@f.register(float)\ndef _(t): return ?",
    "vectorize": "f = np.vectorize(lambda t: ? * t, otypes=[float])",
    "frompyfunc": "f = np.frompyfunc(lambda t: ? * t, 1, 1)",
    "njit": "@numba.njit\ndef f(t): return ? * t",
    "numba vectorize": "@numba.vectorize\ndef f(t): return ? * t",
    "jitclass": "@numba.experimental.jitclass([])\nclass C:\n def __init__(s): pass\n def g(s): return ?\n"
    "def f(t): return C().g()",
    "jitclass instance": "@numba.experimental.jitclass\nclass C:\n k: int\n def __init__(s, k): s.k = k\n"
    "c = C(?)\ndef f(t): return c.k",
    "choice among shared": "A, B = [1], [2]\nN = [A, B, [A, B][? - 1]]\ndef f(t): return N",
    "graph": "class C: pass\nN = [C() for _ in range(9)]\n"
    "for i, c in enumerate(N): c.k, c.near = i * ?, set(N[:i] + N[i + 2:])\ndef f(t): return N",
    "machinery": "log, lock, out, count = logging.getLogger(__name__), threading.Lock(), io.StringIO(), "
    "itertools.count()\nrngs = np.random.default_rng(), np.random.RandomState(), random.Random()\n"
    "from os import environ\nfrom numpy.random import normal\nerr = sys.stderr\n"
    "def f(t):\n with lock: log.debug(out.write(str(next(count))))\n"
    " return ?, [r.random() for r in rngs], normal(), environ, err",
}
# Each is a value N, and a use of it.
VALUES = {
    "types.SimpleNamespace(w=[?])": "N.w",
    "{'a', 'b', ('c', frozenset('xyz')), ?}": "N",
    "collections.defaultdict(lambda: ?)": "N",
    "collections.deque([?])": "N",
    "np.array([{'a': ?}])": "N",
    "pathlib.Path('data?.csv')": "str(N), hash(N)",
    "datetime.date(2020, 1, ?)": "N",
    "decimal.Decimal(?)": "N",
    "fractions.Fraction(?, 7)": "N",
    "re.compile('?')": "N",
    "10**5000 + ?": "N",
    "np.polynomial.Polynomial([?, 1])": "N(t)",
    "interpolate.CubicSpline([0, 1, 2], [0, ?, 1])": "N(t)",
    "interpolate.interp1d([0, 1, 2], [0, ?, 1])": "N(t)",
    "interpolate.UnivariateSpline(range(5), [0, ?, 1, 3, 2])": "N(t)",
    "interpolate.make_interp_spline(range(5), [0, ?, 1, 3, 2])": "N(t)",
    "interpolate.RegularGridInterpolator([[0, 1]], np.array([0.0, ?]))": "N([t])",
    "interpolate.LinearNDInterpolator([[0, 0], [0, 1], [1, 0], [1, 2]], [0, 1, 2, ?])": "N(t, t)",
    "spatial.KDTree([[0], [?]])": "N.query([t])",
    "stats.gamma(?)": "N.rvs(), N.mean(), N.ppf(t), N.entropy()",
    "stats.poisson(?)": "N.rvs(), N.mean(), N.ppf(t)",
    "stats.Normal(mu=?, sigma=1)": "N.sample(), N.mean(), N.icdf(t)",
    "stats.rv_histogram(([1, ?], [0, 1, 2]))()": "N.rvs()",
    "stats.multivariate_normal([0, 0], ? * np.eye(2))": "N.rvs(), N.pdf([t, t]), N.cov, N.entropy()",
    "stats.gaussian_kde([0, ?, 5])": "N(t), N.resample(1)",
    "sparse.csr_array(([?, 5], [1, 0], [0, 2, 2]))": "N @ N, N.sort_indices(), N.has_canonical_format",
    "pd.Series([1, 2], ['a', 'b?'])": "N['a']",
    "pd.DataFrame({'a': [1.0], 'b?': ['x']}).assign(c=2.0)": "N.loc[0, 'a'], N.values",
    "pd.DataFrame({'a': [1.0]}, [?])": "N.a",
    "xarray.DataArray([1, 2], {'x': [0, ?]})": "N.sel(x=0), N.x, N.indexes",
}
MODELS |= {value: f"N = {value}\ndef f(t): return {use}" for value, use in VALUES.items()}


def defined(source, number=1, name="__main__"):
    namespace = {"__name__": name}
    exec(IMPORTS + source.replace("?", str(number)), namespace)
    return namespace["f"]


def all_checksums():
    return [fingerprint(defined(source)) for source in MODELS.values()]


@pytest.mark.parametrize("source", MODELS.values(), ids=list(MODELS))
def test_an_edit_counts_but_comments_and_use_do_not(source):
    function = defined(source)
    checksum = fingerprint(function)
    assert checksum != fingerprint(defined(source, 2))
    assert checksum == fingerprint(defined(f"# A comment\nunused = 1\n{source}"))
    function(0.5)
    assert checksum == fingerprint(function)


def test_processes_agree():
    script = "import test_fingerprint; print(*test_fingerprint.all_checksums())"
    folders = f"{Path(__file__).parent}:{Path(__file__).parents[1]}"
    theirs = output_of([sys.executable, "-c", script], env={"PYTHONHASHSEED": "7", "PYTHONPATH": folders})
    assert dict(zip(MODELS, theirs.split(), strict=True)) == dict(zip(MODELS, all_checksums(), strict=True))


def test_the_rest_of_a_script_does_not_count():
    source = "class C: k = (1, 2)\ndef f(t):\n if t: pass\n return np.sum(t).real, C.k, (1, 2)"
    others = [
        source.replace("f(t):", "f(t):\n 'A docstring.'\n\n # A comment"),
        source + "\nreal = 'a later result, named like an attribute'\ncases = {'one': [1]}\nprint(cases)",
    ]
    assert {fingerprint(defined(other, name="model")) for other in others} == {fingerprint(defined(source))}


def test_the_code_that_runs_counts_and_not_its_file(tmp_path):
    (path := tmp_path / "model.py").write_text("def f(t): return t + 1")
    function = runpy.run_path(str(path))["f"]
    path.write_text("def f(t): return t - 1")
    assert fingerprint(function) == fingerprint(defined("def f(t): return t + 1"))
    assert fingerprint(function) != fingerprint(runpy.run_path(str(path))["f"])


@pytest.mark.parametrize(
    "source",
    [
        "import own.core\ndef f(t): return own.core.g(t)",
        "import own.core\ndef f(t): return getattr(own.core, 'g')(t)",
        "from own import core\ndef f(t, backend=core): return backend.g(t)",
        "def f(t):\n import own.core\n return own.core.g(t)",
        "def f(t):\n import own.core as c\n return c.g(t)",
        "def f(t):\n from own import core\n return core.g(t)",
        "def f(t):\n from own.core import g\n return g(t)",
        "from own.front import f",
    ],
)
def test_modules_are_followed_whether_imported_yet_or_not(source, tmp_path, monkeypatch):
    def checksum(number):
        package = tmp_path / str(number) / "own"
        package.mkdir(parents=True)
        (package / "core.py").write_text(f"K = {number:.0f}\ndef g(t): return K * t")
        (package / "front.py").write_text("def f(t):\n from .core import g\n return g(t)")
        monkeypatch.syspath_prepend(package.parent)
        function = defined(source)
        before = fingerprint(function)
        function(1)
        assert fingerprint(function) == before
        for name in ("own", "own.core", "own.front"):
            sys.modules.pop(name, None)
        return before

    assert checksum(1) == checksum(1.1) != checksum(2)


def test_libraries_are_not_imported_and_failed_imports_pass():
    sys.modules.pop("colorsys", None)
    fingerprint(defined("def f(t):\n import colorsys, an_absent_module\n from . import nothing"))
    assert "colorsys" not in sys.modules


def test_awkward_objects_neither_raise_nor_hang(monkeypatch):
    class Hostile:
        def __getattribute__(self, name):
            raise RuntimeError

    class Endless:
        def __getstate__(self):
            return {"left": Endless(), "right": Endless()}

    def nested(core):
        for _ in range(5000):
            core = [core, core]
        return core

    monkeypatch.setattr(fingerprints, "MAX_OBJECTS", 1000)
    loop = []
    loop.append(loop)
    assert fingerprint([Hostile(), {Hostile()}, loop, (x for x in loop), Endless()])
    assert fingerprint(nested(1)) != fingerprint(nested(2))
