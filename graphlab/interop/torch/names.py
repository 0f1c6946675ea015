"""What PyTorch calls our ops, for the op reference. This needs no torch."""

_IN_LOWER_CASE = """
Abs Acos Acosh Add All Any ArgMax ArgMin Asin Asinh Atan Atan2 Atanh Ceil Cos Cosh Cumprod Cumsum
Div Einsum Elu Embedding Erf Erfc Exp Exp2 Expm1 Flip Floor Gelu HardSigmoid HardSwish Hypot IsInf
IsNan Linear Log Log10 Log1p Log2 LogAddExp LogSumExp Maximum Mean Minimum Mish Mul Neg Pow Prod
Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Silu Sin Sinh Softmax Softplus Sqrt Stack Std
Sub Sum Tan Tanh Trunc Var
"""
_OTHERS = {
    "AddAt": "index_add",
    "AvgPool": "avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool2d",
    "BatchNorm": "batch_norm instance_norm",
    "BinaryCrossEntropy": "binary_cross_entropy",
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "BroadcastTo": "expand",
    "Cast": "to",
    "Clip": "clamp",
    "Concat": "cat",
    "Conv": "conv1d conv2d conv3d",
    "ConvTranspose": "conv_transpose1d conv_transpose2d conv_transpose3d",
    "Equal": "eq",
    "FloorDiv": "floor_divide",
    "Gather": "index_select",
    "GatherElements": "gather",
    "GetItem": "__getitem__ select narrow unbind",
    "Greater": "gt",
    "GreaterEqual": "ge",
    "Invert": "bitwise_not",
    "LayerNorm": "layer_norm group_norm",
    "LeakyRelu": "leaky_relu",
    "Less": "lt",
    "LessEqual": "le",
    "LogSoftmax": "log_softmax",
    "LogicalAnd": "logical_and",
    "LogicalNot": "logical_not",
    "LogicalOr": "logical_or",
    "LogicalXor": "logical_xor",
    "MatMul": "matmul mm bmm mv dot",
    "Max": "amax max",
    "MaxPool": "max_pool1d max_pool2d max_pool3d adaptive_max_pool2d",
    "Min": "amin min",
    "Mod": "remainder",
    "NllLoss": "nll_loss",
    "Norm": "norm",
    "NotEqual": "ne",
    "Pad": "pad",
    "Reshape": "reshape view squeeze unsqueeze flatten",
    "Scatter": "scatter scatter_add",
    "SetItem": "__setitem__ index_put",
    "Split": "split chunk",
    "StopGradient": "detach",
    "SwapAxes": "transpose t",
    "Transpose": "permute",
    "Where": "where masked_fill",
}

NAMES: dict[str, tuple[str, ...]] = {
    **{op_type: (op_type.lower(),) for op_type in _IN_LOWER_CASE.split()},
    **{op_type: tuple(names.split()) for op_type, names in _OTHERS.items()},
}
"""By op type: functions of `torch` or `torch.nn.functional`, or methods of a tensor."""
