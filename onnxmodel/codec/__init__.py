"""The codec interface, the registry, and the facts about ONNX's messages that backends share."""
