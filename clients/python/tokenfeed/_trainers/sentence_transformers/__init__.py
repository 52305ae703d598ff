"""Feeds the trainer of sentence-transformers."""
