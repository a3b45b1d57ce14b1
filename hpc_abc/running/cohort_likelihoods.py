"""The likelihoods of a result's cases, in the form that the cohort model takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from hpc_abc.analysis.information import discrete_parameters
from hpc_abc.errors import InputError
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import Batch, simulation_keys
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.noise import KNOWN, Noise
from hpc_abc.problem.result import Result
from hpc_abc.running.emulated import Emulated, Scores, emulated
from hpc_abc.running.emulating import learn_emulators
from hpc_abc.running.resumable import Session
from hpc_abc.samplers.cohort.likelihood import NORMAL, Likelihoods, between_edges
from hpc_abc.samplers.cohort.shapes import has_separate_modes, is_bent
from hpc_abc.samplers.emulation.emulator import Emulator, comparable, for_case, normalised
from hpc_abc.samplers.emulation.network import Network, predict

MOST_QUANTITIES = 20
MOST_VALUES = 500  # of one case
MARGIN = 1.0  # posterior standard deviations beyond a case's furthest simulation, where its emulator ends
ROUGHEST = 1.0  # the usual error of an emulator of one case, in noise scales
MOST_AWKWARD = 0.1  # share of the cases, with one of these shapes
AWKWARD = {
    has_separate_modes: "have separate modes, which its chains cannot cross (give a prior that leaves one)",
    is_bent: "are thin, bent ridges, which its chains cannot follow (fix a parameter that trades off)",
}


def _noise(model: Model, case: Case) -> Noise:
    noise = model.noise(case)
    assert noise is not None
    return noise


def varying_parameters(model: Model, case: Case) -> np.ndarray:
    """Marks those of the simulator. The others are noise scales, which the whole cohort shares."""
    return ~np.isin(np.arange(len(model.parameters)), _noise(model, case).column)


def obstacle(result: Result) -> str:
    """Why a result can have no cohort model, as far as its settings tell, or nothing."""
    model = result.model
    if not model.has_noise:
        return "it needs a noise model"
    if discrete_parameters(model).any():
        return "it takes no discrete parameter"
    if not np.isfinite(model.prior_quantiles).all():
        return "the store does not record the prior"
    if varying_parameters(model, result.first.case).sum() > MOST_QUANTITIES:
        return f"it takes at most {MOST_QUANTITIES} parameters"
    if max(case.measured.sum() for case in result.cohort.cases) > MOST_VALUES:
        return f"it takes at most {MOST_VALUES} values of a {model.noun}"
    return ""


def output_names(model: Model) -> tuple[str, ...]:
    """Each has a noise scale of its own."""
    return tuple(output.name for output in model.outputs) or ("value",)


def _output_codes(model: Model, case: Case) -> np.ndarray:
    return (np.arange(case.observed.size) % len(output_names(model)))[case.measured.ravel()]


def own_scales(result: Result, cases: Sequence[Case]) -> list[np.ndarray]:
    """Of each case's measured values. An inferred one stands at the median of all posteriors."""
    typical = np.median(np.concatenate([one.samples for one in result.values()]), axis=0)
    noises = (_noise(result.model, case).at(case.measured) for case in cases)
    return [one.scale * np.where(one.column == KNOWN, 1, typical[one.column]) for one in noises]


def stated_noise(model: Model, cases: Sequence[Case], scales: Sequence[np.ndarray]) -> np.ndarray:
    """The usual scale of each output, or NaN if it was never measured."""
    codes, every = np.concatenate([_output_codes(model, case) for case in cases]), np.concatenate(scales)
    outputs = range(len(output_names(model)))
    return np.array([np.median(every[codes == i]) if i in codes else np.nan for i in outputs])


def _padded(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Stacked, with zeros after the shorter ones along their last axis."""
    width = max(row.shape[-1] for row in rows)
    return np.array([np.pad(row, [(0, 0)] * (row.ndim - 1) + [(0, width - row.shape[-1])]) for row in rows])


def _stacked(networks: Sequence[Network], shares_hidden: bool) -> Network:
    def last(arrays: Sequence[np.ndarray]) -> np.ndarray:
        halves = _padded([np.atleast_2d(x).reshape(-1, 2, x.shape[-1] // 2) for x in arrays])
        return halves.reshape(*halves.shape[:2], -1)

    def layers(parts: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        *hidden, final = zip(*parts, strict=True)
        own = (x[0] if shares_hidden else np.array(list(map(np.atleast_2d, x))) for x in hidden)
        return *own, last(final)

    weights, biases = layers([one.weights for one in networks]), layers([one.biases for one in networks])
    return Network(networks[0].bounded, weights, biases)


def _likelihoods(
    model: Model,
    cases: Sequence[Case],
    networks: Sequence[Network],
    scales: Sequence[np.ndarray],
    shared: bool,
) -> Likelihoods:
    """They hold everywhere."""
    observed = (comparable(model, case, case.observed[None])[0, case.measured.ravel()] for case in cases)
    scaled = [one.rescaled(-y / s, 1 / s) for one, y, s in zip(networks, observed, scales, strict=True)]
    outputs = _padded([np.eye(len(output_names(model)))[:, _output_codes(model, case)] for case in cases]).mT
    n, q, dof = len(cases), len(networks[0].bounded), min(_noise(model, cases[0]).dof, NORMAL)
    floored = _padded([_noise(model, case).is_floored(case.observed[case.measured]) for case in cases])
    identity = np.tile(np.eye(q), (n, 1, 1))
    everywhere = np.zeros((n, q)), identity, identity, np.full(n, np.inf)
    return Likelihoods(
        _stacked(scaled, shared),
        np.zeros(outputs.shape[:2]),
        outputs,
        floored,
        np.array(float(dof)),
        *everywhere,
    )


@dataclass(frozen=True)
class Shared:
    """Cases under one emulator, of a model that can simulate."""

    model: Model
    emulator: Emulator
    cases: Sequence[Case]  # with all of their measurements

    @classmethod
    def of(cls, pool: Pool, model: Model, cases: Sequence[Case], known: dict[str, Emulator]) -> "Shared":
        with Session(pool, None, {}, quiet=True) as session:
            (emulator,) = learn_emulators(session, model, cases[:1], known).values()
        return cls(model, emulator, list(map(model.measurements, cases)))

    @property
    def scales(self) -> list[np.ndarray]:
        return [np.asarray(_noise(self.model, case).at(case.measured).scale) for case in self.cases]

    def likelihoods(self) -> Likelihoods:
        networks = [for_case(self.emulator, self.model, case) for case in self.cases]
        return _likelihoods(self.model, self.cases, networks, self.scales, shared=True)

    def theta(self, z: np.ndarray) -> np.ndarray:
        scores = np.where(self.emulator.network.bounded, special.ndtri((1 + between_edges(z)) / 2), z)
        own, extras = np.hsplit(scores, [len(self.model.parameters)])
        domain = self.model.domain(self.cases[0])
        return np.hstack([normalised(self.model.prior(None)).theta(own), domain.natural(extras)])

    def simulate(self, z: np.ndarray, label: str) -> np.ndarray:
        """The residuals (n, points, m) of real simulations at z (n, points, q)."""
        rows = []
        for case, theta in zip(
            self.cases, self.theta(z.reshape(-1, z.shape[-1])).reshape(z.shape), strict=True
        ):
            results = self.model.simulate(Batch(theta, simulation_keys(len(theta), label, case.name)), case)
            noise = _noise(self.model, case)
            rows.append((noise.transform(results) - noise.transform(case.observed))[:, case.measured])
        return _padded(rows)


def _steadied(case: Emulated, varying: np.ndarray) -> Network:
    """Without the inputs that are noise scales, and with one spread throughout, which cannot run wild."""
    weights, biases = list(case.network.weights), list(case.network.biases)
    fixed = case.position[:, ~varying].mean(axis=0)
    for layer in (0, -1):  # these see the inputs, in their last rows
        hidden, inputs = np.vsplit(weights[layer], [-len(varying)])
        weights[layer] = np.vstack([hidden, inputs[varying]])
        biases[layer] = biases[layer] + fixed @ inputs[~varying]
    values, spread = len(case.observed), predict(case.network, case.position)[1]
    weights[-1][:, values:], biases[-1][values:] = 0, np.log((spread**2).mean(axis=0)) / 2
    return Network(case.network.bounded[varying], tuple(weights), tuple(biases))


def local_likelihoods(result: Result, study: Result) -> Likelihoods:
    """From each case's own stored simulations, in the noise scales of the study."""
    model, cases = result.model, result.cohort.cases
    own, varying = list(emulated(result).values()), varying_parameters(model, cases[0])
    networks = [_steadied(one, varying) for one in own]
    found = _likelihoods(model, cases, networks, own_scales(study, cases), shared=False)
    points = [one.position[: len(one.simulated), varying] for one in own]
    centre = np.array([x.mean(axis=0) for x in points])
    root = np.linalg.cholesky([np.atleast_2d(np.cov(x.T)) + 1e-14 * np.eye(x.shape[1]) for x in points]).mT
    inverse = np.linalg.inv(root)
    reach = [
        np.linalg.norm((x - x.mean(axis=0)) @ w, axis=1).max() for x, w in zip(points, inverse, strict=True)
    ]
    return found._replace(centre=centre, root=root, inverse_root=inverse, reach=np.array(reach) + MARGIN)


def check_shapes(result: Result) -> None:
    """The population settles where a few such cases lie. If many are alike, nothing does."""
    scores, varying = Scores(result), varying_parameters(result.model, result.first.case)
    draws = [scores.of(one.samples)[:, varying] for one in result.values()]
    for test_fn, words in AWKWARD.items():
        if (count := sum(map(test_fn, draws))) > MOST_AWKWARD * len(draws):
            raise InputError(f"the posteriors of {count} of the {len(draws)} {result.model.noun}s {words}")


def check_smooth(cases: Likelihoods) -> None:
    """A simulator's scatter may be shared by a case's values, whose errors the model takes as independent."""
    spread = predict(cases.network, cases.centre[:, None])[1][:, 0]
    if np.median(np.where(cases.outputs.any(axis=-1), spread, 0).max(axis=1)) > ROUGHEST:
        raise InputError("the stored simulations scatter about their emulator by more than the noise")
