"""The specification as data: operator signatures, opsets and IR versions."""
