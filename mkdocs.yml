site_name: onnxmodel
theme: readthedocs
extra_css: [site.css]
exclude_docs: __pycache__/
nav:
  - index.md
  - Objects and codecs:
      - object-model.md
      - formats.md
      - tensors.md
  - Build, test and export:
      - building.md
      - language-models.md
      - editing.md
      - testing.md
      - json.md
  - Shapes and rewriting:
      - shapes.md
      - rewriting.md
      - opsets.md
      - data-types.md
      - operators.md
  - Tools:
      - running.md
      - checking.md
      - reviewing.md
      - drawing.md
      - python-code.md
      - bug-reports.md
      - command-line.md
  - Other libraries:
      - comparison.md
      - from-onnx-helper.md
  - Reference:
      - api.md
      - compatibility.md
      - performance.md
      - architecture.md
      - development.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            heading_level: 3
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_labels: false
            members_order: source
            show_attribute_values: false
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
