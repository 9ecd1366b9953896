"""The symbolic integer, with Python's own arithmetic as the oracle."""

import itertools
import operator
import random

import pytest

from onnxmodel.inference import sizes
from onnxmodel.inference.sizes import expression

SYMBOLS = {name: sizes.new_size(name) for name in "abc"}
POINTS = [dict(zip("abc", p, strict=True)) for p in itertools.product((0, 1, 2, 7, 30), repeat=3)]


def numpy_broadcast(a, b):
    if min(a, b) < 0 or (a != b and 1 not in (a, b)):
        raise ZeroDivisionError  # a run that fails, like one that divides by zero
    return b if a == 1 else a


def symbolic_broadcast(a, b):
    return sizes.broadcast(sizes.bounded(a, 0), sizes.bounded(b, 0))


STEPS = [
    (f, f) for f in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)
]
STEPS += [(sizes.minimum, min), (sizes.maximum, max), (symbolic_broadcast, numpy_broadcast)]


def random_size(chance, depth):
    """A size, and its true value at each point where it has one."""
    if not depth or chance.random() < 0.15:
        leaf = chance.choice(["a", "b", "c", "a", -3, -1, 1, 2, 3, 4, 16])
        return SYMBOLS.get(leaf, leaf), {i: p.get(leaf, leaf) for i, p in enumerate(POINTS)}
    (a, left), (b, right) = random_size(chance, depth - 1), random_size(chance, depth - 1)
    ours, theirs = chance.choice(STEPS)
    truth = {}
    for point in left.keys() & right.keys():
        try:
            truth[point] = theirs(left[point], right[point])
        except ZeroDivisionError:
            continue
    return (ours(a, b), truth) if truth else (a, left)


@pytest.mark.slow
def test_random_expressions_are_spelled_and_bounded_truly():
    chance, exact = random.Random(0), 0
    for _ in range(1500):
        size, truth = random_size(chance, chance.randint(1, 4))
        text = str(sizes.Speller().spell(size))
        assert all(sizes.low(size) <= value <= sizes.high(size) for value in truth.values()), text
        if "size_" not in text:
            exact += 1
            code = compile(text, "size", "eval")
            assert {point: eval(code, {}, POINTS[point]) for point in truth} == truth, text
    assert exact > 1400


@pytest.mark.slow
def test_what_is_proved_of_two_sizes_is_true():
    chance, proved = random.Random(1), 0
    for _ in range(3000):
        (a, left), (b, right) = random_size(chance, 2), random_size(chance, 2)
        pairs = [(left[point], right[point]) for point in left.keys() & right.keys()]
        for prove, holds in ((sizes.is_at_most, operator.le), (sizes.differs, operator.ne)):
            if prove(a, b):
                proved += 1
                assert all(holds(x, y) for x, y in pairs), (a, b)
    assert proved > 1000


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("a+b", ["b+a", "2*a+b-a"]),
        ("a", ["a//2+(a+1)//2", "a//2+b+(a+1)//2-b"]),
        ("12*a", ["a*3*4", "(768*a*b)//(64*b)"]),
        ("(a+1)//2", ["(a-1)//2+1", "a-a//2 - (a-a//2) + (2*a+2)//4"]),
        ("(a+3)//4", ["((a+1)//2+1)//2"]),
        ("min(a,512)", ["min(512,a)", "min(min(a,600),512)", "min(a-1,511)+1"]),
        ("max(a-1,0)", ["a-min(a,1)", "max(1,a)-1"]),
        ("max(a,b)", ["max(b,a)", "max(max(a,b),a)"]),
        ("8*((a+7)//8)", ["a+(8-a%8)%8"]),
        ("4*(a-2)*(b-2)", ["4*a*b-8*a-8*b+16", "(2*b-4)*(2*a-4)"]),
        ("c*(a//2+1)*(b//2+1)", ["(b//2+1)*(c*(a//2)+c)"]),
        ("c", ["(c*a+c*b)//(a+b)", "min(c,c+a)", "max(c,c//2)"]),
    ],
)
def test_equal_sizes_are_spelled_alike(text, others):
    scope = {**SYMBOLS, "min": sizes.minimum, "max": sizes.maximum}
    assert {sizes.Speller().spell(eval(code, scope)) for code in (text, *others)} == {text}


def test_products_of_sizes_in_one_symbol_each_are_spelled_truly():
    chance = random.Random(2)
    forms = ["{}", "{}-2", "3-{}", "2*{}+6", "{}//2+1", "-({}//3)", "max({},2)", "min({},7)-1"]
    scope = {**SYMBOLS, "min": sizes.minimum, "max": sizes.maximum}
    for _ in range(150):
        names = chance.sample("abc", chance.randint(2, 3))
        code = "*".join(f"({chance.choice(forms).format(name)})" for name in names)
        code = chance.choice(["{}", "{}//3", "{}+1", "c//({}+1000000)"]).format(code)
        text = sizes.Speller().spell(eval(code, scope))
        check = compile(f"({text})==({code})", "size", "eval")
        assert str(text).startswith("size_") or all(eval(check, {}, p) for p in POINTS), code


def test_an_expression_cannot_grow_without_bound():
    size = SYMBOLS["a"]
    for _ in range(200):
        size = size * size + SYMBOLS["b"] * 3
        assert size.weight <= expression.MOST_SYMBOLS
