"""Keeping a model's safetensors files true to it, when it is saved over its own path.

Other programs read such a file by its keys, and never see the model. So a weight that was
replaced, renamed or dropped may not linger there, as it does in a plain data file. Each file is
written again with the tensors that it had, unless it holds just those already.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any

from onnxmodel.errors import ExternalDataError, warn
from onnxmodel.files.external.data_file import FileBlob
from onnxmodel.files.external.linking import location_of, reference
from onnxmodel.files.external.locations import Folder
from onnxmodel.files.external.placement import Placement, movable_bytes
from onnxmodel.files.external.shards import Keyed
from onnxmodel.files.options import ExternalData
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.safetensors.header import Header, Span, header_at
from onnxmodel.files.writing.needed_files import Guard
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import link_of, origin_of
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.workarounds.inline_tensors import must_stay_inline

_Members = dict[str, Tensor]
"""The tensors that belong in one file, by key."""


def refill_safetensors(plan: Placement[Any]) -> None:
    """Add to a plan the target's safetensors files that would be out of date."""
    if not _may_have_some(plan):
        return
    readers = _a_reader_of_each_file(plan)
    headers = {
        path: header
        for path, tensor in readers.items()
        if safetensors.has_suffix(location_of(tensor)) and (header := header_at(path))
    }
    guard = Guard(plan.obj, plan.tensors, plan.target)
    for path, members in _members(plan, headers).items():
        header, first = headers[path], readers[path]
        if _holds_just(header, members, plan):
            continue
        location = location_of(first)
        is_checkpoint = header.has_metadata or plan.old.lacks_any_of(header, path)
        is_shared = guard.role_of(path) or (is_checkpoint and not header.is_ours)
        is_unread = any(t.data_location and storage.external_problem(t) for t in members.values())
        if is_shared or is_unread or not _can_write(plan.folder, location):
            _leave(location, header, members, plan)
        else:
            items = [
                Keyed(key, tensor, data)
                for key, tensor in members.items()
                if (data := movable_bytes(tensor, 0))
            ]
            plan.refill(items, ExternalData(location, checksum="checksum" in reference(first)))


def _may_have_some(plan: Placement[Any]) -> bool:
    """Whether the weights come from the target, and it is worth reading that to see its files."""
    origins = set(map(origin_of, plan.tensors))
    if isinstance(plan.obj, Model):
        origins.add(origin_of(plan.obj))
    own = [origin for origin in origins if origin and plan.is_target(origin)]
    files = {file for origin in own for file in origin.data_files}
    # In a download cache the files are links, whose real names say nothing.
    return any(map(safetensors.has_suffix, files)) or bool(files and os.path.islink(plan.target))


def _a_reader_of_each_file(plan: Placement[Any]) -> dict[str, Tensor]:
    """The files of the old model, and those which it has given up and the new one still reads."""
    readers = {path: references[0].tensor for path, references in plan.old.references.items()}
    for tensor in plan.tensors:
        if id(tensor) in plan.staying and (path := plan.own_file_of(tensor)):
            readers.setdefault(path, tensor)
    return readers


def _members(plan: Placement[Any], headers: dict[str, Header]) -> dict[str, _Members]:
    """A tensor belongs in the file that it reads from, or else in the one that has its name."""
    by_key = {key: path for path, header in headers.items() for key in header.spans}
    keys = safetensors.keys_for(plan.obj, plan.tensors)
    fixed = must_stay_inline(plan.obj, plan.tensors)
    members: dict[str, _Members] = {path: {} for path in headers}
    seen = set[int]()
    for key, tensor in zip(keys, plan.tensors, strict=True):
        path = plan.own_file_of(tensor)
        if path not in headers and id(tensor) not in fixed and (path := by_key.get(key)):
            # A numbered key may have passed to an unrelated tensor, which is left where it is.
            is_heir = key == tensor.name or headers[path].spans[key].size == tensor.nbytes
            path = path if is_heir else None
        if path in headers and id(tensor) not in seen:
            seen.add(id(tensor))
            members[path][key] = tensor
    return members


def _span_of(tensor: Tensor, plan: Placement[Any]) -> Span | None:
    """Where a tensor lies in the file that it stays in."""
    data = link_of(tensor)
    if id(tensor) in plan.staying and isinstance(data, FileBlob):
        return Span(data.offset, data.size)
    return None


def _holds_just(header: Header, members: _Members, plan: Placement[Any]) -> bool:
    return header.spans == {key: _span_of(tensor, plan) for key, tensor in members.items()}


def _can_write(folder: Folder, location: str) -> bool:
    with contextlib.suppress(ExternalDataError):
        return folder.portable(location) == location
    return False


def _leave(location: str, header: Header, members: _Members, plan: Placement[Any]) -> None:
    """Leave a file as it is, and say so if it has other values under a weight's name."""
    for key, tensor in members.items():
        is_from_elsewhere = isinstance(link_of(tensor), Blob) and plan.own_file_of(tensor) is None
        is_new = not tensor.data_location or is_from_elsewhere
        if is_new and key in header.spans:
            warn(
                f"{location!r} is not this model's alone, or cannot be read in full, so it keeps "
                f"its old {key!r}; for a file with the new weights, save with another location",
                UserWarning,
            )
            return
