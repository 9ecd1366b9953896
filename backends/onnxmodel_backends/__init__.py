"""The built-in backends of onnxmodel. Reach them by name, with `onnxmodel.get_codec`."""
