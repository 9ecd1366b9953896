"""The versions of operators that need no migration of their own, by opset.

Each adds types, optional ports, or attributes whose defaults keep the old meaning, or only
rewords the specification. A few take types away. The signatures say all that there is to check.
A new version belongs here only once its text has been read against the one before it.
"""

from onnxmodel.ops.special import names

WIDENINGS = {
    6: names("Gemm"),
    7: names("AveragePool"),
    8: names("MaxPool"),
    9: names("Cast Constant Flatten Gemm Greater Less MatMul PRelu"),
    10: names("AveragePool"),
    11: names(
        "AveragePool Conv ConvTranspose Equal Loop LpPool MaxPool MaxUnpool NonMaxSuppression"
    ),
    12: names("ArgMax ArgMin GatherND Max MaxPool Min Pow ReduceMax ReduceMin"),
    13: names(
        "Abs Add ArgMax ArgMin Cast Ceil Clip Concat Constant DepthToSpace Div Dropout Equal "
        "Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm Greater Identity If "
        "IsNaN LRN Less Log Loop MatMul Max Mean MeanVarianceNormalization Min Mod Mul Neg "
        "NegativeLogLikelihoodLoss NonZero Pad Pow Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
        "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare Relu Reshape "
        "ScatterElements ScatterND Shape Sigmoid Sign Size Slice SoftmaxCrossEntropyLoss "
        "SpaceToDepth Sqrt Sub Sum Tanh Tile Transpose"
    ),
    14: names("Add CumSum Div Identity Mul Relu Sub"),
    15: names("BatchNormalization Pow"),
    16: names(
        "GreaterOrEqual Identity If LeakyRelu LessOrEqual Loop PRelu Scan ScatterElements "
        "ScatterND Where"
    ),
    18: names("OptionalGetElement OptionalHasElement"),
    19: names("Constant DequantizeLinear Equal Identity If Loop Reshape Scan Shape Size"),
    20: names("ConstantOfShape IsInf IsNaN ReduceMax ReduceMin"),
    21: names(
        "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad "
        "QLinearMatMul Reshape Scan Shape Size Squeeze Transpose Unsqueeze"
    ),
    22: names(
        "Acos Acosh Asin Asinh Atan Atanh Bernoulli Conv ConvTranspose Cos Cosh "
        "DeformConv Det Dropout Elu EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool "
        "GridSample HardSigmoid HardSwish InstanceNormalization LSTM LpNormalization "
        "MaxRoiPool MaxUnpool Mish Multinomial NegativeLogLikelihoodLoss RNN "
        "RandomNormal RandomNormalLike RandomUniform RandomUniformLike RoiAlign Round Selu Sin "
        "Sinh Softplus Softsign Tan ThresholdedRelu"
    ),
    23: names(
        "Cast CastLike Constant ConstantOfShape Flatten Identity If Loop Pad Reshape Scan Shape "
        "Size Squeeze Transpose Unsqueeze"
    ),
    24: names(
        "Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear "
        "Reshape Scan Shape Size SplitToSequence Squeeze TopK Transpose Unsqueeze"
    ),
    25: names(
        "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If "
        "Loop Pad QuantizeLinear Reshape Scan Shape Size Squeeze Transpose Unsqueeze"
    ),
    28: names(
        "BitShift Cast Celu Compress DepthToSpace DequantizeLinear Einsum OneHot Optional "
        "OptionalGetElement OptionalHasElement QuantizeLinear ReduceLogSum ReduceLogSumExp "
        "ReverseSequence Unique"
    ),
    29: names("GatherND"),
}
