"""From a Myokit or CellML file to equations. Myokit parses; nothing in the file is ever run."""

import io
import math
import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import myokit
import myokit.formats.cellml
from myokit.lib import guess

from hpc_abc.errors import InputError
from hpc_abc.files.tables.headers import letters
from hpc_abc.models.cardiac import pulses, singularities
from hpc_abc.models.cardiac.definitions import MAX_PERIOD, Equations, Stimulus
from hpc_abc.models.cardiac.graph import Graph, Node, exp, freeze, needed
from hpc_abc.wording import listed, suggestion

MAX_STATES = 300
# Without a unit, numbers are taken as ms and mV only if they make sense as such.
SHORTEST_UNITLESS_PERIOD, UNITLESS_REST = 20.0, (-150.0, -10.0)


def _op(name: str) -> Callable[..., Node]:
    return lambda *args: args[0].graph.apply(name, *args)


_log, _sqrt, _floor, _sin, _cos, _atan, _less, _equal = map(
    _op, ("log", "sqrt", "floor", "sin", "cos", "atan", "less", "equal")
)


def _piecewise(*args: Node) -> Node:
    return args[0] if len(args) == 1 else _op("where")(args[0], args[1], _piecewise(*args[2:]))


def _asin(x: Node) -> Node:
    return _atan(x / _sqrt(1 - x * x))


_FUNCTIONS: dict[type, Callable[..., Node]] = {
    myokit.PrefixPlus: lambda x: x,
    myokit.PrefixMinus: operator.neg,
    myokit.Plus: operator.add,
    myokit.Minus: operator.sub,
    myokit.Multiply: operator.mul,
    myokit.Divide: operator.truediv,
    myokit.Quotient: lambda a, b: _floor(a / b),
    myokit.Remainder: lambda a, b: a - b * _floor(a / b),
    myokit.Power: operator.pow,
    myokit.Sqrt: _sqrt,
    myokit.Exp: exp,
    myokit.Log: lambda x, base=None: _log(x) / _log(base) if base else _log(x),
    myokit.Log10: lambda x: _log(x) / math.log(10),
    myokit.Sin: _sin,
    myokit.Cos: _cos,
    myokit.Tan: lambda x: _sin(x) / _cos(x),
    myokit.ASin: _asin,
    myokit.ACos: lambda x: math.pi / 2 - _asin(x),
    myokit.ATan: _atan,
    myokit.Floor: _floor,
    myokit.Ceil: lambda x: -_floor(-x),
    myokit.Abs: _op("fabs"),
    myokit.If: _piecewise,
    myokit.Piecewise: _piecewise,
    myokit.Not: lambda x: 1 - x,
    myokit.And: operator.mul,
    myokit.Or: _op("max"),
    myokit.Equal: _equal,
    myokit.NotEqual: lambda a, b: 1 - _equal(a, b),
    myokit.Less: _less,
    myokit.More: lambda a, b: _less(b, a),
    myokit.LessEqual: lambda a, b: 1 - _less(b, a),
    myokit.MoreEqual: lambda a, b: 1 - _less(a, b),
}


class _Translator:
    """Gives the node of a Myokit expression. `known` starts with the variables that are inputs."""

    def __init__(self, graph: Graph, known: dict[Any, Node], scaled: Sequence[Any] = ()) -> None:
        self.graph, self.known = graph, {myokit.Name(variable): node for variable, node in known.items()}
        self.factors = {variable: graph.input("factor", place) for place, variable in enumerate(scaled)}

    def __call__(self, expression: Any) -> Node:
        if isinstance(expression, myokit.Number):
            return self.graph.number(expression.eval())
        if isinstance(expression, myokit.Name | myokit.Derivative):
            if expression not in self.known:
                variable = expression.var()
                self.known[expression] = self(variable.rhs()) * self.factors.get(variable, 1)
            return self.known[expression]
        if type(expression) not in _FUNCTIONS:
            raise InputError(f"its equations use {type(expression).__name__}, which is not supported.")
        return _FUNCTIONS[type(expression)](*map(self, expression))


def decoded(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")  # beyond ASCII there are only comments


def parse(content: bytes, constants: Mapping[str, float]) -> tuple[Any, Any]:
    """Myokit's model with these constants set, and its protocol, which may be None."""
    text = decoded(content)
    try:
        with warnings.catch_warnings(action="ignore"):  # about metadata and style
            if text.lstrip().startswith("<"):
                model, protocol = myokit.formats.cellml.CellMLImporter().model(io.BytesIO(content)), None
            else:
                model, protocol, _ = myokit.parse(io.StringIO(text, newline=None).readlines())
            if model is not None:
                model.validate()
    except Exception as error:  # the parsers raise many kinds, not all of them Myokit's own
        raise InputError(f"it cannot be read as a Myokit (.mmt) or CellML model. {error}") from None
    if model is None:
        raise InputError("it has no [[model]] section.")
    if model.count_states() > MAX_STATES:
        raise InputError(f"it has {model.count_states()} states, and the limit is {MAX_STATES}.")
    for name, value in constants.items():
        _constant(model, name).set_rhs(myokit.Number(value))
    return model, protocol


def _hint(model: Any, name: str) -> str:
    """For a current, all the constants beside it: the one that is spelt most like it may be a wrong one."""
    word = letters(name.split(".")[-1])
    constants = [variable.qname() for variable in model.variables(const=True, deep=True)]
    alike = [variable for variable in model.variables(deep=True) if letters(variable.name()) == word]
    if same := [variable.qname() for variable in alike if variable.is_constant()]:
        return f"Did you mean {' or '.join(map(repr, same))}?"
    alike += [component for component in model.components() if letters(component.name()) == word]
    homes = tuple(part.qname().split(".")[0] + "." for part in alike)
    if beside := [other for other in constants if other.startswith(homes)]:
        return f"To scale a current, name its conductance. The constants beside it are {listed(beside, 30)}."
    parts = listed((component.name() for component in model.components()), 60)
    return suggestion(name, constants) or f"Write it as component.name. The components are {parts}."


def _constant(model: Any, name: str) -> Any:
    variables = {variable.qname(): variable for variable in model.variables(deep=True)}
    if name not in variables:
        raise InputError(f"unknown constant {name!r}. {_hint(model, name)}")
    if not variables[name].is_constant():
        raise InputError(f"{name} is not a constant: it changes during a beat. {_hint(model, name)}")
    return variables[name]


def _size(variable: Any, unit: Any) -> float | None:
    """How many of `unit` make the variable's own, or None if it states none."""
    if variable.unit() in (None, myokit.units.dimensionless):
        return None
    if not myokit.Unit.can_convert(variable.unit(), unit):
        raise InputError(f"{variable.qname()} is in {variable.unit()}, which does not convert to {unit}.")
    return float(myokit.Unit.conversion_factor(variable.unit(), unit))


def _membrane_potential(model: Any) -> tuple[Any, float]:
    """The variable, and its unit in mV."""
    found = guess.membrane_potential(model)  # the marked variable, or else any that might do
    is_credible = found is not None and (
        found.label() == "membrane_potential"
        or found.meta.get("oxmeta") == "membrane_voltage"
        or found.name().lower() in ("v", "vm", "v_m")
        or (
            found.is_state()
            and found.unit() is not None
            and myokit.Unit.can_convert(found.unit(), myokit.units.V)
        )
    )
    if not is_credible:
        raise InputError("it has no membrane potential. Give that state the label membrane_potential.")
    if not found.is_state():
        raise InputError(f"its membrane potential, {found.qname()}, is not a state with an equation in time.")
    millivolts, rest = _size(found, myokit.units.mV), found.initial_value(as_float=True)
    if millivolts is None and not UNITLESS_REST[0] < rest < UNITLESS_REST[1]:
        raise InputError(
            f"its membrane potential, {found.qname()}, has no unit and starts at {rest:g}, "
            "which is no resting potential in mV. State its unit."
        )
    return found, millivolts or 1.0


def _from_protocol(protocol: Any, milliseconds: float) -> Stimulus:
    event = protocol.head()
    if len(protocol) > 1 or event.period() == 0:
        raise InputError("its stimulus must be one periodic event, and its [[protocol]] is not.")
    times = (round(milliseconds * t, 9) for t in (event.start(), event.duration(), event.period()))
    return Stimulus._make([*times, float(event.level())])


def _check(stimulus: Stimulus, time_has_unit: bool) -> None:
    start, duration, period, _ = stimulus
    if not time_has_unit and period < SHORTEST_UNITLESS_PERIOD:
        raise InputError(
            f"its time has no unit, and a period of {period:g} is too short for ms. State the unit."
        )
    if not (0 < duration < period <= MAX_PERIOD and start <= MAX_PERIOD):
        raise InputError(
            f"its stimulus starts at {start:g} ms and lasts {duration:g} ms in every {period:g}. "
            f"It must be shorter than its period, and the period and start at most {MAX_PERIOD:g} ms."
        )


def _translate(model: Any, scale: Sequence[str], time: Node, pace: Node) -> tuple[list[Node], list[Node]]:
    """The rates and first values of the states, with the potential first, in ms and mV."""
    graph, (potential, millivolts) = time.graph, _membrane_potential(model)
    milliseconds = _size(model.time(), myokit.units.ms) or 1.0
    units = {potential: millivolts} | {state: 1.0 for state in model.states() if state is not potential}
    inputs = {state: graph.input("state", i) / unit for i, (state, unit) in enumerate(units.items())}
    inputs |= {model.time(): time / milliseconds, model.binding("pace"): pace}
    translate = _Translator(graph, inputs, [_constant(model, name) for name in scale])
    rates = [translate(state.rhs()) * (unit / milliseconds) for state, unit in units.items()]
    return rates, [translate(state.initial_value()) * unit for state, unit in units.items()]


def read(content: bytes, scale: Sequence[str], constants: Mapping[str, float]) -> tuple[Equations, Stimulus]:
    """The equations, with factor i on the constant scale[i]. An error's message follows the file's name."""
    model, protocol = parse(content, constants)
    graph, milliseconds = Graph(), _size(model.time(), myokit.units.ms)
    time, pace, silent = graph.input("time"), graph.input("pace"), graph.number(0)

    rates, initial = _translate(model, scale, time, pace if protocol else silent)
    if {time, pace} <= set(needed(rates)):
        raise InputError("its equations depend on time other than through the stimulus of its [[protocol]].")
    if time in needed(rates):
        stimulus = pulses.find(rates, time, scale)
        # Time then has two values: the middle of a pulse, and the middle of the pause after it.
        middle = stimulus.start + stimulus.duration / 2
        two_valued = graph.apply("where", pace, middle, middle + stimulus.period / 2)
        rates, initial = _translate(model, scale, two_valued, silent)
    elif pace in needed(rates) and protocol.head().level() != 0:
        stimulus = _from_protocol(protocol, milliseconds or 1.0)
    else:
        raise InputError(
            "it has no stimulus. That takes a variable bound to pace and a [[protocol]], "
            "or a current that is a train of square pulses in time. Its amplitude must not be zero."
        )
    _check(stimulus, milliseconds is not None)

    nodes, rows = freeze(rates + initial)
    roots = singularities.find(rates, graph.input("state", 0))
    return Equations(nodes, rows[: len(rates)], rows[len(rates) :], roots), stimulus
