from onnxmodel.testing import CodecConformance


class TestMsgpack(CodecConformance):
    codec = "msgpack"
    lossless = True
