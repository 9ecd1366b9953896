"""What each new version of an operator changed, by operator family."""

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
