"""Print the README's picture as SVG. It needs Graphviz."""

import numpy as np

import onnxmodel as om

g = om.GraphBuilder("classifier")
image = g.input("image", "float32", ["batch", 3, 32, 32])
features = g.op.Relu(g.op.Conv(image, np.ones((16, 3, 3, 3), np.float32), strides=[2, 2]))
g.output(g.op.ReduceMean(features, [2, 3], keepdims=0), "features")
drawing = om.draw(g.model())

if __name__ == "__main__":
    print(drawing.svg, end="")
