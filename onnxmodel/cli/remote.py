"""Models at a URL. Their weights stay there, and are fetched only if the command uses them."""

from __future__ import annotations

from onnxmodel.cli import urls
from onnxmodel.cli.fetching import FetchError, NotFoundError, open_url
from onnxmodel.cli.messages import report
from onnxmodel.codec.source import Source
from onnxmodel.codec.window import FetchedBlob, Window
from onnxmodel.errors import ExternalDataError
from onnxmodel.files.external.linking import extent, link, location_of, references_by_file
from onnxmodel.files.loading import M, decode_file
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.safetensors.header import Reference, why_rewritten
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.internals import with_link
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform


def read_url(url: str, codec: str | None, data: str | None, cls: type[M]) -> M:
    """`data` is a local path, as for a file. Without it, data files are beside the model."""
    window = open_url(url)
    source = Source(window)
    obj = decode_file(source, urls.file_name(url), codec, cls)
    obj = link(obj, source, Origin(None, frozenset()), data, True)
    return _with_data_beside(obj, url, window) if data is None else obj


def _with_data_beside(obj: M, url: str, model_file: Window) -> M:
    files: dict[str, Window | str] = {}
    references = references_by_file(obj)

    def tie(tensor: Tensor) -> Tensor:
        if not tensor.data_location:
            return tensor
        data: Blob | Unavailable
        try:
            address = urls.beside(url, location := location_of(tensor))
            if location not in files:
                files[location] = _data_file(address, references.get(location, []))
            if isinstance(file := files[location], str):
                raise ExternalDataError(file)
            data = FetchedBlob(file, *extent(tensor, urls.shown(address), len(file)))
        except ExternalDataError as error:
            data = Unavailable(ExternalDataError, str(error))
        return with_link(tensor, data, None)

    tied = transform(obj, Tensor, tie)
    if any(isinstance(file, Window) for file in files.values()):
        model_file.fetch(0, 1)  # fails if a new model has come since, whose data this would be
    return tied


def _data_file(url: str, references: list[Reference]) -> Window | str:
    """The file, or why it cannot be used. A signature for the model seldom covers its data."""
    advice = "name a copy of it with --data"
    try:
        file = open_url(url)
    except NotFoundError:
        return f"there is no {urls.shown(url)}; {advice}"
    except FetchError as error:
        report("warning", f"a data file is unavailable: {error.message}")
        return f"{error.message}; {advice}"
    if not safetensors.has_suffix(urls.file_name(url)):
        return file
    return why_rewritten(FetchedBlob(file, 0, len(file)), urls.shown(url), references) or file
