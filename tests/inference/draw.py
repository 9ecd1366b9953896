"""The choices behind a random node: mostly valid, with odd attributes and sizes of 0 and 1."""

import random

import numpy as np

MAKERS = {}


class Draw(random.Random):
    """The choices for one node. A maker gives its inputs, and sets the rest here."""

    def __init__(self, seed, op, opset):
        super().__init__(seed)
        self.op, self.opset, self.attributes, self.outputs = op, opset, {}, 1
        self.is_careful = False

    def chance(self, share=0.5):
        return self.random() < share

    def size(self):
        return self.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 7])

    def shape(self, least=0, most=4):
        return [self.size() for _ in range(self.randint(least, most))]

    def near(self, shape):
        """The shape, or now and then one that is a little off."""
        shape, roll = list(shape), 1 if self.is_careful else self.random()
        if roll < 0.05 and shape:
            shape[self.randrange(len(shape))] = self.size()
        elif roll < 0.08:
            shape.insert(self.choice([0, len(shape)]), 1)
        elif roll < 0.1:
            shape = shape[1:]
        return shape

    def stretchable(self, shape):
        return [self.choice([n, n, 1]) for n in shape[self.randint(0, len(shape)) :]]

    def data(self, shape, dtype="float32", least=-3, most=6):
        shape = self.near(shape)
        numbers = [self.randint(least, most) for _ in range(int(np.prod(shape)))]
        return np.array(numbers).reshape(shape).astype(dtype)

    def any_data(self, shape):
        return self.data(shape, self.choice(["float32", "int64"]))

    def ints(self, values):
        array = np.array(values, np.int64)
        return (
            array.reshape(self.choice([-1, (1, -1)])) if array.size and self.chance(0.05) else array
        )

    def several(self, count, least, most):
        return [self.randint(least, most) for _ in range(count)]

    def axis(self, rank):
        return self.randint(-rank, max(rank - 1, 0))

    def axes(self, rank):
        if self.chance(0.1):
            return [self.axis(rank) for _ in range(2)]
        return [x - rank * self.chance() for x in self.sample(range(rank), self.randint(0, rank))]

    def set(self, **attributes):
        self.attributes.update(attributes)

    def maybe(self, **attributes):
        self.set(**{name: value for name, value in attributes.items() if self.chance(0.6)})

    def flags(self, *names):
        self.maybe(**{name: self.choice([0, 1] * 4 + [2]) for name in names})

    def optional(self, value):
        return value if self.chance(0.6) else None

    def listed(self, name, values, since):
        """An input from the opset `since`, and before that an attribute."""
        if values is not None and self.opset < since:
            self.set(**{name: values})
        return None if values is None or self.opset < since else self.ints(values)


def makes(names):
    return lambda maker: MAKERS.update(dict.fromkeys(names.split(), maker))
