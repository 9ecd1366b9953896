"""Drawings. A model is traced into a scene, which is narrowed, folded and then written."""
