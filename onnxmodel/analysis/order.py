"""An order in which nodes can run. Nodes are known here by number."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

Reads = Callable[[int], Sequence[str]]


class CycleError(Exception):
    """Some values need each other. `names` has them in the order in which they flow."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(names)
        self.names = names


def dependency_order(roots: Iterable[int], reads: Reads, made: Mapping[str, int]) -> list[int]:
    """The nodes `roots` and all that they need, each after the nodes that it reads from.

    `made` gives the node that makes each value. The search keeps its own stack, since a chain
    of nodes may be far longer than Python's.
    """
    is_done: dict[int, bool] = {}  # false while a node waits for those that it needs
    order: list[int] = []
    stack: list[int] = []
    for root in roots:
        stack.append(root)
        while stack:
            node = stack.pop()
            if node < 0:  # pushed when the node was opened, so all that it needs is done
                is_done[~node] = True
                order.append(~node)
            elif node not in is_done:
                is_done[node] = False
                stack.append(~node)
                for name in reversed(reads(node)):
                    source = made.get(name)
                    if source is None:
                        continue
                    if source not in is_done:
                        stack.append(source)
                    elif not is_done[source]:
                        raise _cycle([~i for i in stack if i < 0], source, reads, made)
    return order


def _cycle(waiting: list[int], start: int, reads: Reads, made: Mapping[str, int]) -> CycleError:
    """Each of `waiting` reads from the next, and the last has just been found to read `start`."""
    ring = waiting[waiting.index(start) :]
    names = [
        next(name for name in reads(reader) if made.get(name) == source)
        for reader, source in zip(ring, [*ring[1:], start], strict=True)
    ]
    return CycleError(names[::-1])
