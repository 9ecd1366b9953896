- id: onnxmodel-check
  name: onnxmodel check
  description: Check ONNX models against the specification, and against the rules in args.
  entry: onnxmodel check --with-filename
  language: python
  files: (?i)\.onnx$
  # One process sees all the files, since a --dim need only fit some of them.
  require_serial: true
