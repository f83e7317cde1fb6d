"""Writes a tiny quantised network with two layers to an ONNX file: example.py FILE"""

import sys

import numpy
from onnx import TensorProto, helper
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.util.basic import qonnx_make_model

INPUTS, HIDDEN, OUTPUTS = 16, 8, 4


def tensor(name, size):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size])


nodes = [
    helper.make_node("MatMul", ["x", "weights1"], ["sums"]),
    helper.make_node(
        "MultiThreshold",
        ["sums", "thresholds"],
        ["hidden"],
        domain="qonnx.custom_op.general",
        out_dtype="UINT2",
        data_layout="NC",
    ),
    helper.make_node("MatMul", ["hidden", "weights2"], ["y"]),
]
graph = helper.make_graph(nodes, "tiny", [tensor("x", INPUTS)], [tensor("y", OUTPUTS)])
model = ModelWrapper(qonnx_make_model(graph))
random = numpy.random.default_rng(1)
model.set_tensor_datatype("x", DataType["UINT2"])
for name, shape in (("weights1", (INPUTS, HIDDEN)), ("weights2", (HIDDEN, OUTPUTS))):
    model.set_initializer(name, random.integers(-1, 2, shape).astype("float32"))
    model.set_tensor_datatype(name, DataType["INT2"])
model.set_initializer("thresholds", numpy.tile(numpy.float32([-2, 0, 2]), (HIDDEN, 1)))
model.save(sys.argv[1])
