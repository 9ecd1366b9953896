"""Choosing sizes for the open dimensions of a model's inputs.

Theory of operation
-------------------
The model is typed at some small sizes, and nothing is run. The first node that they do not suit
is the *fault*: its shapes clash, its window sees only padding, or its result is empty. Typing with
symbols shows which sizes reach that node. Other numbers are tried for those, and the first try that
moves the fault further on is kept. If none does, a clash is an error, and a lesser fault is let be.

Below, `now` is a shape at the sizes that are being tried, and `ever` the same shape in symbols.
"""

from __future__ import annotations

import ast
import contextlib
import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.errors import RunError
from onnxmodel.inference import declared, sizes
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.facts import known_values
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.running.failures import label

Sizes = dict[str, int]
Shapes = Mapping[str, Sequence[int | str]]
"""For each input, a number or a symbol on every axis."""

_MOST_TYPINGS, _MOST_ELEMENTS = 400, 1 << 27
_LEAST_SIDE = 3
_FACTORS = (2, 4, 8, 16, 32, 3, 64, 128, 5, 7, 256, 1024)
_USUAL = (32, 64, 224, 256, 384, 512, 1)  # what images are made to fit, and last what broadcasts
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


class Choice(NamedTuple):
    """Sizes, and the model's facts at them.

    Attributes:
        fault: The first node of the main graph that they do not suit, if there is one.
        reach: How many nodes come before it.
    """

    sizes: Sizes
    typed: Context
    fault: Node | None
    reach: float


class SizeSearch:
    """Mends the first fault that some sizes cause, then the next, until none is left."""

    def __init__(self, model: Model, table: OperatorTable, shapes: Shapes, fixed: Sizes) -> None:
        self.model, self.table, self.shapes, self.fixed = model, table, shapes, fixed
        self.nodes = scopes.main_graph(model).nodes
        named = (x for shape in shapes.values() for x in shape if isinstance(x, str))
        self.symbols = list(dict.fromkeys(named))
        self.symbolic = self._typed({})
        # No size can mend these. If they are real, the runtime will say so.
        self._hopeless = {id(clash.node) for clash in self.symbolic.clashes}
        self._tolerated: set[int] = set()

    @property
    def free(self) -> list[str]:
        return [symbol for symbol in self.symbols if symbol not in self.fixed]

    def choice(self, start: Sequence[int]) -> Choice:
        """Sizes near those in `start`, which has one for each free symbol."""
        first = self._with_hints(dict(zip(self.free, start, strict=True)) | self.fixed)
        self._tolerated.clear()
        best, tried = self._tried(first), {(*first.values(),)}
        while fault := best.fault:
            for candidate in self._mended(best, fault):
                key = (*candidate.values(),)
                if key in tried or len(tried) > _MOST_TYPINGS or not self._is_handy(candidate):
                    continue
                tried.add(key)
                if (choice := self._tried(candidate)).reach > best.reach:
                    best = choice
                    break
            else:
                self._refuse_clash(best, fault)
                self._tolerated.add(id(fault))
                best = self._tried(best.sizes)
        return best

    def _refuse_clash(self, best: Choice, fault: Node) -> None:
        """An empty or cramped value is better avoided, but need not stop a run."""
        clash = next((x for x in best.typed.clashes if x.node is fault), None)
        if clash is None:
            return
        involved = self._symbols_at(fault) or self.symbols
        inputs = [name for name, shape in self.shapes.items() if set(involved) & set(shape)]
        tried = ", ".join(f"{symbol}={best.sizes[symbol]}" for symbol in involved)
        raise RunError(
            f"no sizes were found for {scopes.listing(inputs)} that suit {label(fault)}; "
            f"at {tried}: {clash.reason}; pass dims that do",
            node=fault,
        )

    def _with_hints(self, start: Sizes) -> Sizes:
        """What no clash would show: what a symbol's name says of it, and a limit of one kernel."""
        hinted = dict(start)
        pasts = [x for x in self.symbols if "past" in x and x.isidentifier()]
        news = [x for x in self.symbols if "seq" in x and x not in pasts and "total" not in x]
        for symbol in self.free:
            if "total" in symbol and pasts and news:
                hinted[symbol] = start[pasts[0]] + start[news[0]]
            elif not symbol.isidentifier():
                with contextlib.suppress(SyntaxError, ValueError, KeyError, ArithmeticError):
                    hinted[symbol] = max(_evaluated(ast.parse(symbol, mode="eval").body, start), 1)
        for node in self.nodes:
            if node.op_type == "GroupQueryAttention" and node.inputs:
                # It takes several new tokens after a past only in a batch of one.
                batch = (self.symbolic.fact(node.inputs[0]).shape or ())[:1]
                hinted |= dict.fromkeys(self._free_in(batch), 1)
        return hinted

    def _typed(self, chosen: Sizes) -> Context:
        def sized(info: ValueInfo) -> ValueInfo:
            if info.name not in self.shapes:
                return info
            shape = [chosen.get(x, x) if isinstance(x, str) else x for x in self.shapes[info.name]]
            return patch(info, type=declared.with_shape(info.type, shape))

        graph = scopes.main_graph(self.model)
        model = patch(self.model, graph=patch(graph, inputs=tuple(map(sized, graph.inputs))))
        return type_model(model, self.table, trusts_declared=False)

    def _tried(self, chosen: Sizes) -> Choice:
        typed = self._typed(chosen) if self.symbols else self.symbolic
        clashing = {id(clash.node) for clash in typed.clashes} - self._hopeless
        for index, node in enumerate(self.nodes):
            if id(node) in clashing or self._is_awkward(node, typed):
                return Choice(chosen, typed, node, index)
        return Choice(chosen, typed, None, math.inf)

    def _is_awkward(self, node: Node, typed: Context) -> bool:
        if id(node) in self._tolerated:
            return False
        may_be_empty = 0 in self.fixed.values()
        return self._is_cramped(node, typed) or (not may_be_empty and self._is_emptied(node, typed))

    def _is_cramped(self, node: Node, typed: Context) -> bool:
        """Whether a window would see little but padding, or a mirror would lack elements."""
        is_mirror = node.op_type == "Pad" and node.get("mode") == "reflect"
        if not node.inputs or not (is_mirror or node.get("kernel_shape") or node.op_type == "Conv"):
            return False
        now, ever = (each.fact(node.inputs[0]).shape or () for each in (typed, self.symbolic))
        least = [0, 0, *[_LEAST_SIDE] * len(now)]
        if is_mirror:
            given = known_values(typed.fact(node.inputs[1])) if node.inputs[1:] else None
            pads = [x for x in node.get("pads") or _flat(given) if isinstance(x, int)]
            pairs = zip(pads, pads[len(now) :], strict=False)
            least = [max(pair) + 1 for pair in pairs] if len(pads) == 2 * len(now) else []
        axes = zip(now, ever, least, strict=False)
        return any(isinstance(x, int) and x < need and self._free_in([y]) for x, y, need in axes)

    def _is_emptied(self, node: Node, typed: Context) -> bool:
        for name in filter(None, node.outputs):
            now, ever = typed.fact(name).shape, self.symbolic.fact(name).shape
            if now and 0 in now and 0 not in (ever or ()):
                return True
        return False

    def _is_handy(self, chosen: Sizes) -> bool:
        shapes = ([chosen[x] if isinstance(x, str) else x for x in s] for s in self.shapes.values())
        is_positive = all(chosen[symbol] > 0 for symbol in self.free)
        return is_positive and sum(map(math.prod, shapes)) <= _MOST_ELEMENTS

    def _free_in(self, dims: Sequence[object]) -> list[str]:
        names = {x.name for dim in dims if isinstance(dim, sizes.Expr) for x in dim.symbols}
        return [symbol for symbol in reversed(self.free) if symbol in names]

    def _symbols_at(self, node: Node) -> list[str]:
        """The last go first, since the first is usually the batch, which seldom matters."""
        facts = [self.symbolic.fact(name) for name in node.inputs if name]
        elements = [x for fact in facts if fact.tensor is None for x in _flat(fact.values)]
        return self._free_in([*(dim for fact in facts for dim in fact.shape or ()), *elements])

    def _mended(self, choice: Choice, fault: Node) -> Iterator[Sizes]:
        """Other sizes that may suit a node, the likeliest first."""
        now, involved = choice.sizes, self._symbols_at(fault) or self.free[::-1]
        yield from self._agreeing(choice, fault)
        # As in a product, where axes at different places must be equal.
        yield from (now | {a: now[b]} for a, b in itertools.permutations(involved[:6], 2))
        inner = [symbol for symbol in involved if symbol != self.free[0]]
        groups = [*([symbol] for symbol in involved), inner, involved]
        for factor, group in itertools.product(_FACTORS, groups):
            yield now | {symbol: now[symbol] * factor for symbol in group}
        for size, group in itertools.product([*self._numbers_at(choice, fault), *_USUAL], groups):
            yield now | dict.fromkeys(group, size)

    def _agreeing(self, choice: Choice, fault: Node) -> Iterator[Sizes]:
        """Sizes at which an operand's axis would equal the same axis of another, from the back."""
        now, axes = choice.sizes, list[list[tuple[sizes.Size, sizes.Size]]]()
        for name in filter(None, fault.inputs):
            ever, there = self.symbolic.fact(name).shape, choice.typed.fact(name).shape
            if ever and there and len(ever) == len(there):
                axes.append(list(zip(ever, there, strict=True))[::-1])
        changes = []
        for ours, theirs in itertools.permutations(axes[:4], 2):
            for (size, has), (_, wanted) in zip(ours, theirs, strict=False):
                if isinstance(has, int) and isinstance(wanted, int) and wanted not in (has, 1):
                    changes += [(x, wanted - has, size) for x in self._free_in([size])]
        # To change a symbol that stands alone is surest, and to grow loses nothing.
        changes.sort(key=lambda x: (sizes.symbol_of(x[2]) is None, x[1] < 0))
        yield from (now | {symbol: now[symbol] + step} for symbol, step, _ in changes)

    def _numbers_at(self, choice: Choice, fault: Node) -> list[int]:
        """The sizes that a node's operands have or hold, and what a `Reshape` leaves for one."""
        facts = [choice.typed.fact(name) for name in fault.inputs if name]
        held = [_flat(known_values(fact))[:8] for fact in facts if fact.dtype == "int64"]
        lists = [*(fact.shape or () for fact in facts), *held]
        numbers = [[x for x in each if isinstance(x, int) and x > 0] for each in lists]
        totals = [math.prod(each) for each in numbers]
        ratios = [a // b for a, b in itertools.permutations(totals, 2) if a % b == 0]
        own = [choice.sizes[symbol] for symbol in self._symbols_at(fault)]
        # The sizes at which one operand would have as many elements as another.
        scaled = [
            x * a // b for x in own for a, b in itertools.permutations(totals, 2) if x * a % b == 0
        ]
        return sorted({*itertools.chain(*numbers), *ratios, *scaled}, key=lambda x: (x == 1, x))


def _flat(values: object) -> list[object]:
    return [] if values is None else values.reshape(-1).tolist()  # type: ignore[attr-defined]


def _evaluated(expression: ast.expr, known: Sizes) -> int:
    """A symbol such as `past + 1`, at these sizes of the others."""
    match expression:
        case ast.Name(name):
            return known[name]
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, sign, right):
            return int(_ARITHMETIC[type(sign)](_evaluated(left, known), _evaluated(right, known)))
    raise ValueError(expression)
