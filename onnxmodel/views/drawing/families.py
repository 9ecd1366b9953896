"""The families of operators, and the colour of each kind of box."""

from __future__ import annotations

import re

COLOURS = {
    "layer": "#a9cdf5",
    "activation": "#f9b9b0",
    "normalization": "#b4e3b0",
    "reduction": "#a8e3df",
    "quantization": "#f5bfe0",
    "layout": "#ecdfc8",
    "control": "#ffc885",
    "arithmetic": "#fcf1a8",
    "function": "#d5c2f2",
    "other": "#e2e2e2",
    "folded": "#cfd8e8",
    "port": "#ffffff",
    "rest": "#ffffff",
}

# Patterns, so that runtimes' variants such as FusedConv join their kin. The first match wins.
_PATTERNS = {
    "layer": r".*(Conv(?!ert)|MatMul|Gemm|Attention).*|Einsum|LSTM|GRU|RNN",
    "quantization": r".*([qQ]uantize).*",
    "normalization": r".*Norm(alization)?|LRN",
    "activation": r".*([eE]lu|GLU|Sigmoid|Swish|Softmax)|Tanh|Mish|Soft(plus|sign)|Hardmax|Clip"
    r"|Shrink",
    "reduction": r"Reduce.*|.*Pool|Arg(Max|Min)|Cum.*|TopK",
    "control": r"If|Loop|Scan|SequenceMap",
    "layout": r"(Gather|Scatter|Cast|Constant|Sequence|Split|Concat|Optional).*|Reshape|Transpose"
    r"|Squeeze|Unsqueeze|Flatten|Expand|Tile|Slice|Pad|Shape|Size|Identity|Range|Resize|Upsample"
    r"|DepthToSpace|SpaceToDepth|Compress|Trilu|OneHot",
    "arithmetic": r"Add|Sub|Mul|Div|Mod|Pow|Neg|Abs|Sqrt|Exp(m1)?|Log(1p)?|Erf|Reciprocal|Sign"
    r"|Floor|Ceil|Round|Min|Max|Sum|Mean|(A?(?i:sin|cos|tan))h?|Equal|(Less|Greater)(OrEqual)?"
    r"|(Bitwise)?(And|Or|Xor|Not)|BitShift|Where|IsNaN|IsInf",
}


def family(op_type: str) -> str:
    matches = (name for name, pattern in _PATTERNS.items() if re.fullmatch(pattern, op_type[:80]))
    return next(matches, "other")
