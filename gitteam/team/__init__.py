"""The team file: bytes in, model or errors out."""
