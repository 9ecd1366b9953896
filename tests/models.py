"""Small models that several test files use."""

import numpy as np

import onnxmodel as om


def weights(seed, size=1024):
    return np.arange(size, dtype=np.float32) + seed


def info(name, shape=(1,), dtype="float32"):
    return om.ValueInfo(name, om.TensorType(dtype, shape))


def model_of(nodes, inputs=(), outputs=(), initializers=(), **fields):
    graph = om.Graph(nodes, "g", inputs, outputs, initializers)
    return om.Model(graph, **{"opset_imports": {"": 21}, "ir_version": 10, **fields})


def adder(seed=0, size=1024, count=2):
    """y is the sum of `count` weights."""
    tensors = [om.Tensor.from_numpy(weights(seed + i, size), f"w{i}") for i in range(count)]
    node = om.Node("Sum", [tensor.name for tensor in tensors], ["y"])
    return model_of([node], [], [info("y", [size])], tensors)


def branching():
    """Only the branches of the If read `a`, `b` and `w`; nothing reads `dead` or `spare`."""
    then = om.Graph([om.Node("Add", ["a", "w"], ["t"])], "then", [], [info("t", [2, 3])])
    other = om.Graph(
        [om.Node("Neg", ["b"], ["n"]), om.Node("Abs", ["n"], ["e"])],
        "else",
        [],
        [info("e", [2, 3])],
        value_infos=[info("n", [2, 3])],
    )
    nodes = [
        om.Node("Relu", ["x"], ["a"]),
        om.Node("Exp", ["a"], ["b"]),
        om.Node("Mul", ["x", "spare"], ["dead"]),
        om.Node("If", ["c"], ["y"], {"then_branch": then, "else_branch": other}),
    ]
    tensors = [om.Tensor.from_numpy(np.ones(3, np.float32), name) for name in ("w", "spare")]
    return model_of(nodes, [info("x", [2, 3]), info("c", [], "bool")], [info("y", [2, 3])], tensors)


def everywhere():
    """A tensor of 4 KiB in each of the eleven kinds of place where one can sit."""
    numbers = iter(range(100))

    def tensor(name=""):
        return om.Tensor.from_numpy(weights(next(numbers)), name)

    def sparse(name=""):
        return om.SparseTensor(
            tensor(name), om.Tensor("int64", [1024], int64_data=range(1024)), [2048]
        )

    def constant():
        return om.Node("Constant", [], ["c"], {"value": tensor()})

    attributes = {
        "g": om.Graph([constant()], initializers=[tensor("i")]),
        "ts": [tensor()],
        "s": sparse(),
    }
    graph = om.Graph(
        [om.Node("Custom", attributes=attributes)],
        initializers=[om.Tensor("float32", [1024], name="typed", float_data=weights(50))],
        sparse_initializers=[sparse("sparse")],
    )
    function = om.Function("f", nodes=[constant()], attribute_defaults={"d": tensor()})
    training = om.TrainingInfo(om.Graph(initializers=[tensor("t")]))
    return om.Model(graph, functions=[function], training_infos=[training])
