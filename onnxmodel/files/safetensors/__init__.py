"""Data files in the safetensors format."""
