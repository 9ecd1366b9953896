"""Putting the weights back into an outline.

An outline is what `strip_weights` leaves. It may have been edited since, and the source may be
another export, so a tensor is looked for in the surest way that it allows:

- An omitted tensor with a hash is found by its *form* (type, shape and size) and that hash.
- One with no hash is found as a *namesake*: a tensor in the same place (see `tensor_places`).
- A small external tensor was never stripped. If its reference is *doubtful*, it is found by that
  reference or as a namesake.

Where two different tensors would fit, that is an error and never a guess.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

from onnxmodel.errors import OnnxModelError, TensorError, warn
from onnxmodel.files.external.data_file import FileBlob
from onnxmodel.files.external.linking import location_of
from onnxmodel.files.stripping import omitted_size, sha256
from onnxmodel.files.tensor_places import Labels, Place, Placed, placed_tensors
from onnxmodel.ir.blob import Blob, Origin
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import flips_of, link_of, origin_of, slots_of, with_flips, with_link
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import STORAGE_FIELDS, Tensor
from onnxmodel.ir.traversal import transform

M = TypeVar("M", bound=Message)


def restore_weights(outline: M, source: Message) -> M:
    """Undo `strip_weights`: give each omitted tensor its values from `source`.

    The outline may have been edited. A tensor with a hash is found by that, under any name and
    anywhere in `source`. One without is found by its name, or by its node's output, and then only
    its type and shape can be verified. The weights are shared with `source`, not copied.

    A small tensor that the outline has only a reference for is taken from `source` too. If the
    outline lacks nothing, it is returned as it is, with a warning.

    Args:
        outline: What `strip_weights` gave, or an edited copy of it.
        source: A model, or any other message, that has the values.

    Returns:
        The outline with its values.

    Raises:
        TensorError: A tensor is not in `source`, differs there, or has several namesakes.
        ExternalDataError: A data file of `source` is needed and cannot be read.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> model = g.model()
        >>> om.restore_weights(om.strip_weights(model, hash=True), model) == model
        True
    """
    wanted = list(placed_tensors(outline))
    stock = _Stock(placed_tensors(source), {placed.place for placed in wanted})
    doubtful = _doubtful_references(outline, wanted, stock)
    stock.compare_layout(doubtful)
    by_reference = {id(placed.tensor) for placed in doubtful}
    if not (doubtful or any(placed.tensor.omitted for placed in wanted)):
        warn("no weight is left out of the outline, so none is taken from the source", UserWarning)
    restored = iter(
        [_restored(placed, stock, id(placed.tensor) in by_reference) for placed in wanted]
    )
    return transform(outline, Tensor, lambda _: next(restored))


def _doubtful_references(outline: Message, wanted: list[Placed], stock: _Stock) -> list[Placed]:
    """The external tensors, too small to be stripped, whose values are to come from the source.

    The outline may have left their file behind. Or the file is there but is the model's, and may
    have been written again since, so that the outline's offsets lead to other values.
    """
    holders: list[Tensor | Model] = [placed.tensor for placed in wanted if placed.tensor.omitted]
    if holders and isinstance(outline, Model):
        holders.append(outline)
    outline_origins = set(map(origin_of, holders))

    def is_doubtful(placed: Placed) -> bool:
        tensor = placed.tensor
        data, origin = link_of(tensor), origin_of(tensor)
        if storage.external_problem(tensor):
            return True
        if origin in stock.origins:  # it was loaded with the source
            return False
        if isinstance(data, FileBlob) and data.file.stamp in stock.files:
            return True
        if origin not in outline_origins:
            return False
        return location_of(tensor) in stock.locations or _agrees_with_source(placed, stock)

    return [placed for placed in wanted if placed.tensor.data_location and is_doubtful(placed)]


def _agrees_with_source(wanted: Placed, stock: _Stock) -> bool:
    """For a tensor whose file may be the outline's own, with an edit, or one of an old export."""
    tensor = wanted.tensor
    theirs = {(_form(other), stock.hash_of(other)) for other in stock.namesakes(wanted.place)}
    if theirs == {(_form(tensor), stock.hash_of(tensor))}:
        return True
    if theirs:
        kept = f"keeps the values in {location_of(tensor)!r}, which are not those of the source"
        warn(str(_refusal(wanted, kept)), UserWarning)
    return False


class _Stock:
    """The source's tensors. Each is hashed at most once, and only if it may be the one wanted."""

    def __init__(self, tensors: Iterable[Placed], outline_places: set[Place]) -> None:
        self._by_place: dict[Place, list[Tensor]] = defaultdict(list)
        self._moved: dict[Labels, list[Tensor]] = defaultdict(list)
        self._unhashed: dict[Hashable, list[Tensor]] = defaultdict(list)
        self._by_hash: dict[Hashable, Tensor] = {}
        self._hashes: dict[int, str] = {}
        self.by_reference: dict[Hashable, Tensor] = {}
        self.origins: set[Origin | None] = set()  # of the external tensors
        self.locations: set[str] = set()
        self.files: set[Hashable] = set()
        self.is_laid_out_anew = False
        for tensor, _, place in tensors:
            self._by_place[place].append(tensor)
            # One that the outline still has in its place cannot be what moved to another scope.
            if place not in outline_places:
                self._moved[place.name].append(tensor)
            self._unhashed[_form(tensor)].append(tensor)
            if tensor.data_location:
                self.by_reference[_form(tensor), tensor.external_data] = tensor
                self.origins.add(origin_of(tensor))
                self.locations.add(location_of(tensor))
            if isinstance(data := link_of(tensor), FileBlob):
                self.files.add(data.file.stamp)

    def compare_layout(self, references: list[Placed]) -> None:
        """A tensor that is here, but under a reference that no tensor has, proves a new layout."""
        self.is_laid_out_anew = any(
            self.referred_to(placed.tensor) is None and self.namesakes(placed.place)
            for placed in references
        )

    def referred_to(self, tensor: Tensor) -> Tensor | None:
        return self.by_reference.get((_form(tensor), tensor.external_data))

    def namesakes(self, place: Place) -> list[Tensor]:
        return self._by_place.get(place) or self._moved.get(place.name, [])

    def hash_of(self, tensor: Tensor) -> str:
        """Empty for a tensor whose values cannot be had."""
        if id(tensor) not in self._hashes:
            try:
                self._hashes[id(tensor)] = "" if tensor.omitted else sha256(tensor)
            except OnnxModelError:
                if not storage.value_problem(tensor):
                    raise  # reading failed, which says nothing of a match
                self._hashes[id(tensor)] = ""
        return self._hashes[id(tensor)]

    def with_hash(self, wanted: Placed, digest: str) -> Tensor | None:
        form = _form(wanted.tensor)
        # Of equal tensors the namesake is best, as it is stored the way this one was.
        for tensor in self.namesakes(wanted.place)[:1]:
            if _form(tensor) == form and self.hash_of(tensor) == digest:
                return tensor
        pending = self._unhashed[form]
        while pending and (form, digest) not in self._by_hash:
            tensor = pending.pop()
            self._by_hash[form, self.hash_of(tensor)] = tensor
        return self._by_hash.get((form, digest))


def _form(tensor: Tensor) -> Hashable:
    return tensor.dtype, tensor.shape, tensor.segment, omitted_size(tensor)


def _restored(wanted: Placed, stock: _Stock, is_doubtful: bool) -> Tensor:
    tensor = wanted.tensor
    if tensor.omitted is None:
        if not is_doubtful or _is_an_addition(wanted, stock):
            return tensor
        return _filled(tensor, _usable(wanted, _referred_to(wanted, stock)))
    if not tensor.omitted.sha256:
        return _filled(tensor, _usable(wanted, _namesake(wanted, stock)))
    if found := stock.with_hash(wanted, tensor.omitted.sha256):
        return _filled(tensor, found)
    if namesakes := stock.namesakes(wanted.place):
        # Raises if there is a plainer reason to give, such as another shape.
        _usable(wanted, namesakes[0])
        raise _refusal(wanted, "has changed: its values in the source have another SHA-256")
    raise _refusal(
        wanted, "is missing: nothing readable in the source has its type, shape and hash"
    )


def _namesake(wanted: Placed, stock: _Stock) -> Tensor:
    advice = "an outline with hashes finds a tensor under any name"
    found = stock.namesakes(wanted.place)
    if not found:
        raise _refusal(wanted, f"is missing from the source; {advice}")
    if len(found) > 1 and len({(_form(tensor), stock.hash_of(tensor)) for tensor in found}) > 1:
        raise _refusal(wanted, f"could be any of {len(found)} in the source; {advice}")
    return found[0]


def _is_an_addition(wanted: Placed, stock: _Stock) -> bool:
    """Whether a tensor reads from a file of its own, and the source knows nothing of it."""
    data = link_of(wanted.tensor)
    reads_from_source = isinstance(data, FileBlob) and data.file.stamp in stock.files
    if not isinstance(data, Blob) or reads_from_source:
        return False
    return not stock.namesakes(wanted.place) and stock.referred_to(wanted.tensor) is None


def _referred_to(wanted: Placed, stock: _Stock) -> Tensor:
    """A reference outlasts a renaming, and a name outlasts a new layout of the data file."""
    referred = stock.referred_to(wanted.tensor)
    if referred is None or stock.is_laid_out_anew:
        return _namesake(wanted, stock)
    hashes = {stock.hash_of(tensor) for tensor in stock.namesakes(wanted.place)}
    if hashes and stock.hash_of(referred) not in hashes:
        raise _refusal(wanted, "has one tensor's name in the source, and another's external data")
    return referred


def _usable(wanted: Placed, found: Tensor) -> Tensor:
    if found.omitted:
        raise _refusal(wanted, "is left out of the source too")
    if _form(found) != _form(wanted.tensor):
        ours, theirs = _described(wanted.tensor), _described(found)
        raise _refusal(wanted, f"has changed: it is {ours} in the outline, {theirs} in the source")
    if found.data_location and (error := storage.external_problem(found)):
        raise error
    return found


def _described(tensor: Tensor) -> str:
    return f"{tensor.dtype}{list(tensor.shape[:16])} of {omitted_size(tensor)} bytes"


def _refusal(wanted: Placed, reason: str) -> TensorError:
    name = wanted.tensor.name or "".join(wanted.place.name[:1])
    where = f" at {wanted.path}" if wanted.path else ""
    return TensorError(f"tensor {name!r}{where} {reason}")


def _filled(tensor: Tensor, found: Tensor) -> Tensor:
    """`tensor`, with its values stored just as those of `found` are."""
    slots = {slots_of(found)[name].storage: storage.stored(found, name) for name in STORAGE_FIELDS}
    flips = flips_of(tensor).difference(STORAGE_FIELDS)
    flips |= flips_of(found).intersection(STORAGE_FIELDS)
    return with_link(with_flips(tensor, flips, **slots), link_of(found), origin_of(found))
