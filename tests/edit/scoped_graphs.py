"""Seeded models whose nested `If`, `Loop` and `Scan` bodies shadow and capture names.

Names come from a small pool, in every way that ONNX allows: a body's input or initializer hides
an outer value, and a node's output has the name of a value in a sibling or of a later outer one.
Each model has a twin in which no name repeats, whose results cannot depend on scoping rules.
"""

import functools
import itertools
import random
from typing import NamedTuple

import numpy as np

import onnxmodel as om
from tests import oracle

# The last ones are of the kinds that the edits and the builder make up.
POOL = [*"abcdefgh", "a_0", "b_0", "a_unused", "Add_0", "const_0", "inlined_0/a"]
WEIGHTS = ["u", "w", "w_0"]
INPUTS = ("a", "b")
COLUMNS = 3


class Case(NamedTuple):
    """`values` are the main graph's computed values that have the shape of an input."""

    model: om.Model
    twin: om.Model
    values: list[str]

    def expected(self, feeds, names=None):
        """What onnxruntime gives for the outputs, or for some of `values`."""
        graph = self.twin.graph
        if names is not None:
            graph = om.replace(graph, outputs=[om.ValueInfo(name) for name in names])
        return oracle.run(om.replace(self.twin, graph=graph), **feeds)


@functools.cache
def scoped_case(seed, rows=None):
    """A model of two float32 inputs of the shape `[rows, 3]`, with some dead nodes.

    onnx wants a hiding initializer to have the shape of what it hides. So with `rows`, weights
    are one row and hide only each other. Without, all values are `[2, 3]` and hide any other.
    """
    for attempt in itertools.count():
        model, twin = (_Writer(f"{seed}/{attempt}", rows, x).model() for x in (True, False))
        if _loads(model):
            described = (*model.graph.value_infos, *model.graph.outputs)
            return Case(model, twin, [info.name for info in described])


def _loads(model):
    """onnxruntime has an order of its own, in which a later outer value may come first."""
    try:
        oracle.session(model)
    except Exception as error:  # its errors share no narrower base
        if "single static assignment" not in str(error):
            raise
        return False
    return True


def feeds(seed, rows=2):
    chance = np.random.default_rng(seed)
    return {name: chance.uniform(-2, 2, (rows, COLUMNS)).astype(np.float32) for name in INPUTS}


def shuffled(model, seed):
    chance = random.Random(seed)
    return om.transform(
        model, om.Graph, lambda g: om.replace(g, nodes=chance.sample(g.nodes, len(g.nodes)))
    )


class _Scope:
    """`visible` maps each name of the pool to its spelling, which differs in a twin."""

    def __init__(self, parent=None):
        self.depth = parent.depth + 1 if parent else 0
        self.visible = dict(parent.visible) if parent else {}
        self.own, self.made, self.nodes, self.initializers = set(), [], [], []


class _Writer:
    def __init__(self, seed, rows, repeats):
        self.chance, self.rows, self.repeats = random.Random(seed), rows, repeats
        self.numbers = itertools.count()
        self.reads = []

    def model(self):
        scope = _Scope()
        inputs = [self.info(self.define(scope, name)) for name in INPUTS]
        self.fill(scope, self.chance.randint(4, 7))
        last = self.chance.sample(scope.made[-3:], 2)
        graph = self.graph(scope, inputs, [*map(self.info, last)])
        return om.Model(graph, ir_version=10, opset_imports={"": 21})

    def graph(self, scope, inputs, outputs):
        ports = {info.name for info in outputs}
        infos = [self.info(name) for name in scope.made if name not in ports]
        name = self.unique("graph")
        return om.Graph(scope.nodes, name, inputs, outputs, scope.initializers, value_infos=infos)

    def info(self, name):
        return om.ValueInfo(name, om.TensorType("float32", [self.rows or 2, COLUMNS]))

    def unique(self, stem="v"):
        return f"{stem}{next(self.numbers)}"

    def define(self, scope, name):
        alone = self.unique(f"{name}.")
        spelled = name if self.repeats or not scope.depth else alone
        scope.visible[name] = spelled
        scope.own.add(name)
        return spelled

    def hiding(self, scope, spared=(), pool=POOL):
        """A name for an input or an initializer, which is likely to be an outer value's."""
        taken = {*scope.own, *spared}
        names = [name for name in (*scope.visible, *pool[:4]) if name in pool and name not in taken]
        return self.chance.choice(names) if names else None

    def result(self, scope):
        free = [name for name in POOL if name not in scope.visible]
        name = self.chance.choice(free[:3] + free) if free else self.unique()
        scope.made.append(self.define(scope, name))
        return scope.made[-1]

    def read(self, scope, weights=False):
        names = [name for name in scope.visible if weights or name not in WEIGHTS]
        self.reads.append(self.chance.choice(names))
        return scope.visible[self.reads[-1]]

    def helper(self, scope, op_type, *inputs, **attributes):
        """Add a node whose output is not of the common shape, and so is outside the pool."""
        scope.nodes.append(om.Node(op_type, inputs, [self.unique()], attributes))
        return scope.nodes[-1].outputs[0]

    def fill(self, scope, count, spared=()):
        if self.chance.random() < 0.5:
            self.weight(scope, spared)
        for _ in range(count):
            is_plain = self.chance.random() < (0.5, 0.7, 0.85, 1)[scope.depth]
            kinds = [self.arithmetic] if is_plain else [self.branch, self.loop, self.scan]
            self.chance.choice(kinds)(scope)

    def weight(self, scope, spared):
        pool, shape = (WEIGHTS, [COLUMNS]) if self.rows else (POOL, [2, COLUMNS])
        values = np.random.default_rng(self.chance.getrandbits(32)).random(shape, np.float32)
        if name := self.hiding(scope, spared, pool):
            scope.initializers.append(om.Tensor.from_numpy(values, self.define(scope, name)))

    def arithmetic(self, scope):
        op_type = self.chance.choice(["Add", "Sub", "Sub", "Sin"])
        inputs = [self.read(scope), self.read(scope, weights=True)][: 1 if op_type == "Sin" else 2]
        scope.nodes.append(om.Node(op_type, inputs, [self.result(scope)]))

    def branch(self, scope):
        total = self.helper(scope, "ReduceSum", self.read(scope), keepdims=0)
        condition = self.helper(scope, "Less", total, self.helper(scope, "Neg", total))
        # onnxruntime prefers an outer value to an initializer that hides it, if the other branch
        # captures that value. So only the second hides any, and none that the first reads.
        first, start = _Scope(scope), len(self.reads)
        self.fill(first, self.chance.randint(1, 3), spared=scope.visible)
        second = _Scope(scope)
        self.fill(second, self.chance.randint(1, 3), spared=self.reads[start:])
        graphs = [self.graph(inner, [], [self.info(inner.made[-1])]) for inner in (first, second)]
        self.chance.shuffle(graphs)
        branches = dict(zip(("then_branch", "else_branch"), graphs, strict=True))
        scope.nodes.append(om.Node("If", [condition], [self.result(scope)], branches))

    def loop(self, scope):
        inner, count = _Scope(scope), self.chance.randint(1, 2)
        turns = self.helper(scope, "Constant", value=np.array(self.chance.randint(1, 3)))
        starts = [self.read(scope) for _ in range(count)]
        turn, going = _scalar(self.unique(), "int64"), _scalar(self.unique(), "bool")
        carried = [self.info(self.define(inner, self.hiding(inner))) for _ in starts]
        goes_on = _scalar(self.helper(inner, "Identity", going.name), "bool")
        self.fill(inner, self.chance.randint(count, 3))
        outputs = [goes_on, *map(self.info, inner.made[-count:])]
        body = self.graph(inner, [turn, going, *carried], outputs)
        results = [self.result(scope) for _ in starts]
        scope.nodes.append(om.Node("Loop", [turns, "", *starts], results, {"body": body}))

    def scan(self, scope):
        inner, axis = _Scope(scope), self.chance.randrange(3)
        axes = self.helper(scope, "Constant", value_ints=[axis])
        layers = [self.helper(scope, "Unsqueeze", self.read(scope), axes) for _ in range(2)]
        inputs = [self.read(scope), self.helper(scope, "Concat", *layers, axis=axis)]
        given = [self.info(self.define(inner, self.hiding(inner))) for _ in inputs]
        self.fill(inner, self.chance.randint(1, 3))
        body = self.graph(inner, given, [self.info(inner.made[-1])])
        attributes = {"body": body, "num_scan_inputs": 1, "scan_input_axes": [axis]}
        scope.nodes.append(om.Node("Scan", inputs, [self.result(scope)], attributes))


def _scalar(name, dtype):
    return om.ValueInfo(name, om.TensorType(dtype, []))
