"""Whether time grows in line with size: each operation at one size, and at ten times that."""

import onnxmodel as om
from tests.benchmarks import workloads as work
from tests.benchmarks.timing import take_turns


def chain(count, last=0):
    """Its nodes are in reverse, so that sorting has work to do. `last` inserts one."""
    model = work.big_model(count)
    nodes = list(model.graph.nodes[::-1])
    nodes[count // 2 : count // 2] = [om.Node("Neg", ["/block.0/output"], ["extra"])] * last
    return om.replace(model, graph=om.replace(model.graph, nodes=nodes))


def of_storing(make, count, folder):
    path, out = folder / "m.onnx", folder / "out.onnx"
    om.save(make(count), path)
    model, twin, other = om.load(path), om.load(path), om.loads(om.dumps(make(count, 1)))
    ordered = om.sort(model)
    assert model == twin
    assert (om.check(ordered), len(om.diff(model, other))) == ([], 1)
    operations = {
        "dict": lambda: work.bare_dict(model),
        "load": lambda: om.load(path),
        "save": lambda: om.save(model, out),
        "==": lambda: model == twin,
        "hash": lambda: hash(model),
        "sort": lambda: om.sort(model),
        "prune": lambda: om.prune(model),
        "check": lambda: om.check(ordered),
        "diff": lambda: om.diff(model, other),
    }
    return take_turns(operations, 3, lambda: out.unlink(missing_ok=True))


def of_changing(make, count, folder):
    model, other = make(count), make(count, extra=True)

    def rewritten():
        return om.rewrite(model, work.gelu, lambda op, x: op.Gelu(x))

    assert len(om.diff(model, other, names=False)) == 1
    for changed in (rewritten(), om.simplify(model)):
        assert len(changed.graph.nodes) < 0.8 * len(model.graph.nodes)
    operations = {
        "infer_shapes": lambda: om.infer_shapes(model),
        "simplify": lambda: om.simplify(model),
        "rewrite": rewritten,
        "diff(names=False)": lambda: om.diff(model, other, names=False),
    }
    return take_turns(operations, 3)


def _at_both_sizes(measure, subjects, folder):
    """For each subject and operation, the seconds at both sizes."""
    found = {}
    for name, (make, count) in subjects.items():
        small, large = (measure(make, size, folder) for size in (count, 10 * count))
        found[name] = {operation: (small[operation], large[operation]) for operation in small}
    return found


def growth(folder):
    subjects = {
        "100,000 and 1,000,000 nodes": (chain, 100_000),
        "1 and 10 million `int64_data`": (work.long_tensor_model, 1_000_000),
        "Trees of 100,000 and 1,000,000 entries": (work.tree_model, 100_000),
    }
    return _at_both_sizes(of_storing, subjects, folder)


def growth_of_changes(folder):
    subjects = {"Layers of 10,000 and 100,000 nodes": (work.layered_model, 10_000)}
    return _at_both_sizes(of_changing, subjects, folder)
