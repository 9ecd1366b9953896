"""The built-in table, for tests that reach below the public functions."""

from onnxmodel.operator_table.current import current_table
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import MICROSOFT

TABLE = current_table()


def runtime_definitions():
    """onnxruntime's operators, by domain and name."""
    names = (
        (domain, name)
        for domain in ("", MICROSOFT)
        for name in signatures.operator_names(domain, is_standard=False)
    )
    return {key: TABLE.find(*key, 1) for key in names}


def runtime_rules():
    """Those that have a shape rule."""
    return [key for key, definition in runtime_definitions().items() if definition.rule]
