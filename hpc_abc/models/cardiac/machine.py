"""From routines to machine code, by the LLVM that numba brings. No source text is made, and no compiler run.

numba itself would take minutes to infer the types of a large model's ten thousand operations.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from hpc_abc.models.cardiac.graph import Node, needed
from hpc_abc.models.cardiac.rosenbrock import Routine
from hpc_abc.models.lanes import WIDTH, emit_exp2, emit_log

# The kinds of row. One number alone takes its functions from the C library.
SCALAR = ir.DoubleType()
SINGLES, DOUBLES = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.DoubleType(), WIDTH)
FLUSH_SUBNORMALS = 0x8040  # bits of x86's MXCSR; some processors take 100 times as long over such numbers
_FUSE = ("contract",)


class _Writer:
    """Writes one routine as a function of a pointer to rows, each of which is one `kind`."""

    def __init__(self, function: Any, kind: Any) -> None:
        self.builder, self.kind = ir.IRBuilder(function.append_basic_block()), kind
        self.table = self.builder.bitcast(function.args[0], kind.as_pointer())
        self.values: dict[Node, Any] = {}

    def _address(self, row: int) -> Any:
        return self.builder.gep(self.table, [cgutils.int32_t(row)], inbounds=True)

    def _call(self, name: str, *args: Any) -> Any:
        signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), args)

    def _intrinsic(self, name: str, *args: Any) -> Any:
        suffix = "f64" if self.kind == SCALAR else f"v{WIDTH}{self.kind.element.intrinsic_name}"
        return self._call(f"llvm.{name}.{suffix}", *args)

    def _choose(self, comparison: str, a: Any, b: Any) -> Any:
        """a if it compares so with b. Otherwise b, as when either is NaN."""
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), a, b)

    def _exp2(self, x: Any) -> Any:
        """It saturates at the ends of the format, so that a steep sigmoid stays finite."""
        largest = 126.0 if self.kind == SINGLES else 1000.0
        x = self._choose(">", self.kind(-largest), self._choose("<", self.kind(largest), x))
        return self._intrinsic("exp2", x) if self.kind == SCALAR else emit_exp2(self.builder, x)

    def _log(self, x: Any) -> Any:
        is_valid = self.builder.fcmp_ordered(">=", x, self.kind(0.0))
        return self.builder.select(is_valid, emit_log(self.builder, x), self.kind(math.nan))

    def _atan(self, x: Any) -> Any:
        if self.kind == SCALAR:
            return self._call("atan", x)
        for lane in map(cgutils.int32_t, range(WIDTH)):
            angle = self._call(
                "atanf" if self.kind == SINGLES else "atan", self.builder.extract_element(x, lane)
            )
            x = self.builder.insert_element(x, angle, lane)
        return x

    def _test(self, node: Node) -> Any:
        if node.op in ("less", "equal"):
            return self.builder.fcmp_ordered(
                "<" if node.op == "less" else "==", *map(self.values.get, node.args)
            )
        return self.builder.fcmp_unordered("!=", self.values[node], self.kind(0.0))

    def _compute(self, node: Node) -> Any:
        builder, args = self.builder, [self.values[arg] for arg in node.args]
        match node.op:
            case "number":
                with np.errstate(over="ignore"):  # to infinity, and the check then turns to double precision
                    return self.kind(float(np.float32(node.value)) if self.kind == SINGLES else node.value)
            case "row":
                return builder.load(self._address(node.value), align=4)
            case "add":
                return builder.fadd(*args, flags=_FUSE)
            case "mul":
                return builder.fmul(*args, flags=_FUSE)
            case "inverse":
                return builder.fdiv(self.kind(1.0), *args)
            case "min" | "max":
                return self._choose("<" if node.op == "min" else ">", *args)
            case "less" | "equal":
                return builder.select(self._test(node), self.kind(1.0), self.kind(0.0))
            case "where":
                return builder.select(self._test(node.args[0]), *args[1:])
            case "exp2":
                return self._exp2(*args)
            case "log" if self.kind != SCALAR:
                return self._log(*args)
            case "power" if self.kind != SCALAR:
                exponent = builder.fmul(args[1], self.kind(1 / math.log(2)))
                return self._exp2(builder.fmul(self._log(args[0]), exponent))
            case "power":
                return self._intrinsic("pow", *args)
            case "atan":
                return self._atan(*args)
        return self._intrinsic(node.op, *args)

    def write(self, routine: Routine) -> None:
        """Each row is stored as soon as it is known, which frees its register."""
        nodes = needed(routine.values())
        reads = {node.value: node for node in nodes if node.op == "row"}
        targets: dict[Node, list[int]] = {}
        for row, node in routine.items():
            targets.setdefault(node, []).append(row)
        for node in nodes:
            rows = targets.get(node, [])
            for wanted in (node, *(reads[row] for row in rows if row in reads)):  # read before overwriting
                if wanted not in self.values:
                    self.values[wanted] = self._compute(wanted)
            for row in rows:
                self.builder.store(self.values[node], self._address(row), align=4)
        self.builder.ret_void()


def _function(module: Any, name: str) -> Any:
    return ir.Function(module, ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t]), name)


def _control_register(builder: Any, action: str, slot: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.sse.{action}mxcsr")
    builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])


def _sequence(module: Any, name: str, routines: Sequence[Routine], kind: Any) -> None:
    """Add a function that runs the routines in order. One that comes twice is written once."""
    parts: dict[int, Any] = {}
    for routine in routines:
        if id(routine) not in parts:
            parts[id(routine)] = _function(module, f"{name}{len(parts)}")
            parts[id(routine)].linkage = "internal"
            _Writer(parts[id(routine)], kind).write(routine)
    function = _function(module, name)
    builder = ir.IRBuilder(function.append_basic_block())
    flushes = kind != SCALAR and host()[0].startswith("x86_64")
    if flushes:
        callers, ours = builder.alloca(cgutils.int32_t), builder.alloca(cgutils.int32_t)
        _control_register(builder, "st", callers)
        builder.store(builder.or_(builder.load(callers), cgutils.int32_t(FLUSH_SUBNORMALS)), ours)
        _control_register(builder, "ld", ours)
    for routine in routines:
        builder.call(parts[id(routine)], function.args)
    if flushes:
        _control_register(builder, "ld", callers)
    builder.ret_void()


def host() -> tuple[str, str, str]:
    """The platform, the processor and its features, as numba has them: NUMBA_CPU_NAME holds here too."""
    return cpu_target.target_context.codegen().magic_tuple()


def _target() -> Any:
    triple, cpu, features = host()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, reloc="pic", codemodel="small"
    )


def assemble(functions: Mapping[str, tuple[Sequence[Routine], Any]]) -> bytes:
    """An object file with a function for each name, from its routines and its kind of row."""
    module = ir.Module()
    module.triple = host()[0]
    for name, (routines, kind) in functions.items():
        _sequence(module, name, routines, kind)
    return _target().emit_object(llvm.parse_assembly(str(module)))


class Library:
    """Loaded machine code. Its addresses are valid for as long as it lives."""

    def __init__(self, code: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)
