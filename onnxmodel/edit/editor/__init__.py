"""The one mutable form of a graph. Every edit that moves nodes or makes names goes through it.

Theory of operation
-------------------
Scopes are dealt with at the two ends. On opening, each value gets a *key* that is unique at
every depth: its name, marked if another value has that name too. So an edit sees one flat set
of values, and cannot capture one by mistake. On freezing, each key gets its name back, unless
the edit has put that name in the way of another.

A node is known by its *step*, a number that never changes, and a scope is a *block*. The editor
keeps the indexes of who makes and who reads each key, so that no edit needs its own.
"""

from onnxmodel.edit.editor.all_bodies import edit_all
from onnxmodel.edit.editor.blocks import Block, name_in
from onnxmodel.edit.editor.core import Editor
from onnxmodel.edit.editor.dead_code import erase_unread, keep_needed
from onnxmodel.edit.editor.ordering import needed_steps, refuse_missing

__all__ = [
    "Block",
    "Editor",
    "edit_all",
    "erase_unread",
    "keep_needed",
    "name_in",
    "needed_steps",
    "refuse_missing",
]
