"""Python names for a model's values, functions and subgraphs."""

from __future__ import annotations

import builtins
import keyword
import re

from onnxmodel.ir.graph import Node

# Names that the code itself relies on. Those like GRAPH_1 stand for parts that are written apart.
_OURS = re.compile(r"g|om|np|base64|model|source|weights|tensors|[A-Z]+_\d+")
_USED_BUILTINS = frozenset({"bytes", "dict", "float", "int", "list", "str"})
_LONGEST = 48


def is_identifier(name: str) -> bool:
    """Whether a name can follow a dot or stand before `=`. Python would normalize non-ASCII."""
    is_word = name.isascii() and name.isidentifier()
    return is_word and not keyword.iskeyword(name) and not name.startswith("__")


def as_word(text: str) -> str:
    """The end of a name in lower case, with one underscore for each run of other characters."""
    words = re.findall("[a-z0-9]+", text[-4 * _LONGEST :].lower())
    while len(words) > 1 and len("_".join(words)) > _LONGEST:
        del words[0]
    word = "_".join(words)[:_LONGEST] or "value"
    return f"v{word}" if word[0].isdigit() else word


def word_for_output(node: Node, name: str) -> str:
    """`query_matmul` for `/layer.0/query/MatMul_output_0`, and `add` for a bare number."""
    if name.isdigit():
        return as_word(node.op_type)
    parts = name.removesuffix(":0").rsplit("/", 2)[-2:]
    if len(parts) == 2 and re.search(r"_output_\d+$", parts[1]):
        parts[1] = node.op_type
    return as_word("_".join(parts))


class Variables:
    """The names of one Python scope. None hides a name of `outer`, and none is given twice."""

    def __init__(self, outer: Variables | None = None) -> None:
        self._outer = outer
        self._counts: dict[str, int] = {}

    def is_free(self, name: str) -> bool:
        if name in self._counts or name in _USED_BUILTINS or _OURS.fullmatch(name):
            return False
        return is_identifier(name) and (self._outer is None or self._outer.is_free(name))

    def take(self, name: str) -> str:
        self._counts[name] = 1
        return name

    def new(self, word: str) -> str:
        """The word itself, or else `word_2` and so on."""
        if keyword.iskeyword(word) or hasattr(builtins, word) or _OURS.fullmatch(word):
            word += "_"
        name = word
        while not self.is_free(name):
            self._counts[word] = count = self._counts.get(word, 1) + 1
            name = f"{word.rstrip('_').lower()}_{count}"
        return self.take(name)
