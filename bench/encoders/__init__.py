"""Tokenizers under test, each behind the same two steps: load, then encode under the clock."""
