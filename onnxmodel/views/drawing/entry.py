"""`draw`, and the drawing that it returns."""

from __future__ import annotations

import functools
import html
import shutil
import subprocess
import warnings

from onnxmodel.errors import BuildError, OnnxModelError, warn
from onnxmodel.inference.annotation import with_every_shape
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Function, Model
from onnxmodel.operator_table.current import current_table
from onnxmodel.views.drawing import effort, folding, languages, narrowing
from onnxmodel.views.drawing.scene import Scene
from onnxmodel.views.drawing.tracing import trace

_RADIUS = 2
_MERMAID_CHARACTERS, _MERMAID_EDGES = 50_000, 500
_NOTEBOOK_BOXES = 2000  # Graphviz can take minutes over more, and a cell should not hang
_DRAW_LESS = "draw less with depth= or around="
_NO_GRAPHVIZ = (
    "needs Graphviz, and its program 'dot' is not on the PATH; install it, as with "
    "'apt install graphviz' or from graphviz.org, or use the DOT or Mermaid source"
)


class Drawing:
    """A picture of a model, in four forms. A notebook shows it."""

    def __init__(self, scene: Scene, marked: set[int]) -> None:
        self._scene, self._marked = scene, marked

    @property
    def dot(self) -> str:
        """The source for Graphviz."""
        return languages.as_dot(self._scene, self._marked)

    @property
    def mermaid(self) -> str:
        """The source for Mermaid. It warns if Mermaid would refuse so large a drawing."""
        source, edges = languages.as_mermaid(self._scene, self._marked), len(self._scene.edges)
        if len(source) > _MERMAID_CHARACTERS or edges > _MERMAID_EDGES:
            warnings.warn(
                f"the drawing has {len(source):,} characters and {edges:,} edges, but Mermaid "
                f"takes at most {_MERMAID_CHARACTERS:,} and {_MERMAID_EDGES}; {_DRAW_LESS}",
                stacklevel=2,
            )
        return source

    @functools.cached_property
    def svg(self) -> str:
        """The picture, laid out by Graphviz. It warns first if that may take minutes.

        Raises:
            OnnxModelError: Graphviz is not installed, or fails.
        """
        return self._laid_out("svg").decode()

    @functools.cached_property
    def png(self) -> bytes:
        """The same picture as the bytes of a PNG file. It warns if Graphviz had to shrink it.

        Raises:
            OnnxModelError: Graphviz is not installed, or fails.
        """
        return self._laid_out("png")

    def _laid_out(self, form: str) -> bytes:
        program = shutil.which("dot")
        if program is None:
            raise OnnxModelError(f"{form.upper()} {_NO_GRAPHVIZ}")
        if effort.is_slow(self._scene):
            size = f"{len(self._scene.boxes):,} boxes and {len(self._scene.edges):,} edges"
            warn(f"Graphviz may take minutes over these {size}; {_DRAW_LESS}", UserWarning)
        done = subprocess.run([program, f"-T{form}"], input=self.dot.encode(), capture_output=True)
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip()[-300:]
            raise OnnxModelError(f"Graphviz failed with code {done.returncode}: {reason}")
        if b"too large for" in done.stderr:
            warn(f"the picture was shrunk to fit a PNG; use SVG, or {_DRAW_LESS}", UserWarning)
        return done.stdout

    def __repr__(self) -> str:
        return f"<Drawing of {len(self._scene.boxes)} boxes and {len(self._scene.edges)} edges>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        if len(self._scene.boxes) > _NOTEBOOK_BOXES or effort.is_slow(self._scene):
            return self._notice(f"too large to show unasked; use .svg, or {_DRAW_LESS}")
        try:
            return {"image/svg+xml": self.svg}
        except OnnxModelError as error:
            return self._notice(str(error))

    def _notice(self, message: str) -> dict[str, str]:
        plain = f"{self!r}: {message}"
        return {"text/plain": plain, "text/html": f"<code>{html.escape(plain)}</code>"}


def draw(
    model: Model | Graph | Function,
    *,
    around: str | None = None,
    depth: int | None = None,
    radius: int = _RADIUS,
) -> Drawing:
    """Return a drawing, which has `.dot`, `.mermaid`, `.svg` and `.png`. A notebook shows it.

    Args:
        model: A model, whose shapes are inferred, or a graph or function, with those it declares.
        around: Draw only the neighbourhood of this node, value or path.
        depth: Fold the nodes whose names share this many parts of a path, such as
            `/encoder/layer.0`, into one box.
        radius: How many steps before and after `around` to draw.

    Returns:
        The drawing. `.dot` is source for Graphviz and `.mermaid` for Mermaid. `.svg` and `.png` are
        the picture; they raise `OnnxModelError` if Graphviz is not installed.

    Raises:
        BuildError: Nothing has the name `around`, or `depth` or `radius` is out of range.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> om.draw(g.model()).dot.startswith("digraph")
        True
    """
    if not isinstance(model, Model | Graph | Function):
        raise TypeError(f"expected a Model, a Graph or a Function, got {type(model).__name__}")
    if depth is not None and depth < 1:
        raise BuildError(f"depth must be at least 1, got {depth}")
    if radius < 0:
        raise BuildError(f"radius must be at least 0, got {radius}")
    if around is None and radius != _RADIUS:
        warn("radius has no effect without around", UserWarning)
    if isinstance(model, Model) and model.training_infos:
        warn("the model's training graphs are not drawn", UserWarning)
    table = current_table()
    if isinstance(model, Model) and model.graph:
        model = with_every_shape(model, table)
    scene = trace(model, table)
    marked = narrowing.named(scene, around) if around else set()
    centre = marked
    if around is not None and not marked:  # it is no node or value, so it must be a path
        centre = narrowing.under(scene, around)
    if depth is not None:
        scene, stand_in = folding.folded(scene, depth, marked)
        centre = {stand_in[number] for number in centre}
        if not any(box.family == "folded" for box in scene.boxes.values()):
            why = "no two nodes share such a path, in their names or in PyTorch's metadata"
            warn(f"depth {depth} folds nothing: {why}", UserWarning)
    return Drawing(narrowing.narrowed(scene, centre, radius) if centre else scene, marked)
