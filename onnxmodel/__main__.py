"""`python -m onnxmodel`."""

from onnxmodel.cli import main

if __name__ == "__main__":
    main()
