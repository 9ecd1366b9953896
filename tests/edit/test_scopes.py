"""Every edit keeps the results of models whose bodies shadow and capture names."""

import random

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.edit.scoped_graphs import INPUTS, POOL, feeds, scoped_case, shuffled

pytestmark = pytest.mark.parametrize("seed", range(20))


def assert_gives(model, given, expected):
    np.testing.assert_array_equal(oracle.checked_run(model, **given), expected)


def names_of(items):
    return [item.name for item in items]


@pytest.mark.slow
def test_a_generated_model_is_valid_and_equals_its_twin(seed):
    case, given = scoped_case(seed), feeds(seed)
    assert_gives(case.model, given, case.expected(given))
    case = scoped_case(seed, "n")
    assert_gives(case.model, given, case.expected(given))


def test_rename(seed):
    case, given, chance = scoped_case(seed), feeds(seed), random.Random(seed)
    made = {name for node in om.walk(case.model, om.Node) for name in node.outputs}
    old = chance.sample(sorted({*INPUTS, *made.intersection(POOL)}), 4)
    names = dict(zip(old, chance.sample([*old, "new"], 4), strict=True))
    renamed = om.rename(case.model, names)
    outputs = [names.get(name, name) for name in names_of(case.model.graph.outputs)]
    assert names_of(renamed.graph.outputs) == outputs
    assert_gives(renamed, {names.get(k, k): v for k, v in given.items()}, case.expected(given))


def test_sort(seed):
    case, given = scoped_case(seed), feeds(seed)
    assert om.sort(case.model) is case.model
    assert_gives(om.sort(shuffled(case.model, seed)), given, case.expected(given))


def test_prune(seed):
    case, given = scoped_case(seed), feeds(seed)
    pruned = om.prune(case.model)
    assert_gives(pruned, given, case.expected(given))
    for graph in om.walk(om.prune(case.twin), om.Graph):
        read = {name for node in om.walk(graph, om.Node) for name in node.inputs}
        read.update(names_of(graph.outputs))
        assert all(read.intersection(node.outputs) for node in graph.nodes)
        assert read.issuperset(names_of(graph.initializers))
    assert sizes_of(pruned) == sizes_of(om.prune(case.twin))


def sizes_of(model):
    return [(len(graph.nodes), len(graph.initializers)) for graph in om.walk(model, om.Graph)]


def test_extract(seed):
    case, given, chance = scoped_case(seed), feeds(seed), random.Random(seed)
    outputs = names_of(case.model.graph.outputs)
    inner = [name for name in case.values if name not in outputs]
    cut = chance.sample(inner, 2)
    middle = case.expected(given, cut)
    assert_gives(om.extract(case.model, INPUTS, cut), given, middle)
    # Other values than the model would make there show whether the new inputs are really read.
    given |= {name: value + 1 for name, value in zip(cut, middle, strict=True)}
    tail, twin = (om.extract(model, [*INPUTS, *cut]) for model in (case.model, case.twin))
    assert_gives(tail, given, oracle.run(twin, **given))
    given |= dict(zip(cut, middle, strict=True))
    assert_gives(tail, given, case.expected(feeds(seed)))


@pytest.mark.parametrize(("before", "after"), [(2, "batch"), (2, 5), ("n", 5), (-1, 5)])
@pytest.mark.slow
def test_set_dims_by_place(seed, before, after):
    model = om.set_dims(scoped_case(seed, before).model, {name: {0: after} for name in INPUTS})
    assert {info.type.shape for info in model.graph.outputs} == {(after, 3)}
    assert_gives(model, feeds(seed, 5), scoped_case(seed, "n").expected(feeds(seed, 5)))


def test_set_dims_by_symbol(seed):
    assert om.set_dims(scoped_case(seed, "n").model, {"n": 5}) == scoped_case(seed, 5).model


@pytest.mark.parametrize("arguments", ["ab", "ba", "aa"])
def test_inline(seed, arguments):
    case, given, g = scoped_case(seed), feeds(seed), om.GraphBuilder()
    values = {name: g.input(name, "float32", ["rows", 3]) for name in INPUTS}
    for index, value in enumerate(g.inline(case.model, *map(values.get, arguments))):
        g.output(value, POOL[2 + index])
    expected = case.expected(dict(zip(INPUTS, map(given.get, arguments), strict=True)))
    assert_gives(g.model(), given, expected)


@pytest.mark.parametrize("place", ["main", "loop", "function"])
@pytest.mark.slow
def test_inline_of_a_model_into_itself(seed, place):
    case, given, g = scoped_case(seed), feeds(seed), om.GraphBuilder()
    inputs = [g.input(name, "float32", ["rows", 3]) for name in INPUTS]

    def once(a, b):
        return g.inline(case.model, a, b)

    if place == "loop":
        results = g.op.Loop(2, None, *inputs, body=lambda _, going, a, b: (going, *once(a, b)))
    else:
        step = g.function(once) if place == "function" else once
        results = step(*step(*inputs))
    for index, value in enumerate(results):
        g.output(value, f"y{index}", "float32", ["rows", 3])
    halfway = dict(zip(INPUTS, case.expected(given), strict=True))
    assert_gives(g.model(), given, case.expected(halfway))
