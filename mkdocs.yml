site_name: onnxmodel
theme: readthedocs
extra_css: [site.css]
exclude_docs: __pycache__/
nav:
  - index.md
  - tutorial.md
  - recipes.md
  - "Guides: build and change":
      - building.md
      - language-models.md
      - editing.md
      - shapes.md
      - rewriting.md
      - opsets.md
      - data-types.md
      - operators.md
  - "Guides: load, save and export":
      - object-model.md
      - formats.md
      - tensors.md
      - json.md
      - drawing.md
      - python-code.md
      - from-onnx-helper.md
  - "Guides: test and review":
      - testing.md
      - running.md
      - checking.md
      - reviewing.md
      - bug-reports.md
  - Reference:
      - api.md
      - compatibility.md
      - command-line.md
      - performance.md
      - comparison.md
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
