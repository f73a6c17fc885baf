"""An ONNX speaker model that loads at once."""

import onnx


def tiny_model(path, name="x", batch=None, **metadata):
    """Its embedding is the first frame that it is given."""
    first = onnx.helper.make_tensor("first", onnx.TensorProto.INT64, [], [0])
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Gather", [name, "first"], ["out"], axis=1)],
        "tiny",
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [batch, None, 80])],
        [onnx.helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [batch, 80])],
        [first],
    )
    made = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 13)]
    )
    onnx.helper.set_model_props(made, metadata)
    onnx.save(made, path)
    return path
