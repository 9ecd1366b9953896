from onnxmodel.testing import CodecConformance


class TestGzip(CodecConformance):
    codec = "gzip"
    lossless = True
