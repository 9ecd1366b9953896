"""What each new version of an operator changed, by operator family.

`@up(11, "Clip")` marks the function that takes a `Clip` from opset 10 to 11, and
`@down(11, "Clip")` the one that takes it back. Each gets a `MovingNode`, called `m`, and either
changes it or replaces it:

    @down(18, "Mish")
    def mish(m):
        m.become("Mul", m.inputs[0], m.op("Tanh", m.op("Softplus", m.inputs[0])))

A value is its key, and `""` is no value. Where there is no equal form, it raises `NoFormError`.
"""

from onnxmodel.converting.migrations import (  # noqa: F401  (importing one registers its migrations)
    attention,
    clipping,
    control,
    elementwise,
    experimental,
    first_opsets,
    generating,
    indexing,
    layout,
    losses,
    normalizing,
    numeric_types,
    packing,
    pooling,
    recurrences,
    reducing,
    rotary,
    sampling,
)
from onnxmodel.converting.migrations.registry import (
    DOWN,
    EARLY,
    FOR_OTHER_TYPES,
    LOWEST_TARGET,
    UNLISTED,
    UP,
    WRAP_THEIR_BODY,
    Table,
    is_classified,
    versions,
)

__all__ = [
    "DOWN",
    "EARLY",
    "FOR_OTHER_TYPES",
    "LOWEST_TARGET",
    "UNLISTED",
    "UP",
    "WRAP_THEIR_BODY",
    "Table",
    "is_classified",
    "versions",
]
