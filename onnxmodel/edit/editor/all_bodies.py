"""One edit, applied to a model's main graph and to each of its functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from onnxmodel.analysis.scopes import Editable
from onnxmodel.collector import paused_collector
from onnxmodel.edit.editor.core import Editor
from onnxmodel.edit.editor.error_places import located_in
from onnxmodel.ir.model import Model
from onnxmodel.ir.sharing import changed, each


def edit_all(obj: Editable, edit: Callable[[Editor], None]) -> Editable:
    with paused_collector(), located_in(obj):
        editor = Editor(obj)
        edit(editor)
        result = editor.freeze()
        if isinstance(result, Model):
            result = changed(result, functions=each(result.functions, lambda f: edit_all(f, edit)))
    return cast(Editable, result)
