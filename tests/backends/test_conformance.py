from onnxmodel.testing import CodecConformance


class TestPure(CodecConformance):
    codec, lossless = "pure", True


class TestProtobuf(CodecConformance):
    codec, lossless = "protobuf", True


class TestReadable(CodecConformance):
    codec, lossless = "readable", True


class TestJson(CodecConformance):
    codec = "json"


class TestTextproto(CodecConformance):
    codec = "textproto"


class TestOnnxtxt(CodecConformance):
    codec = "onnxtxt"
