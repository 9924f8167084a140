"""Bytes to messages and back: codecs, error codes and record batches. No I/O."""
