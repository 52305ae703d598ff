"""Training a vocabulary, from a text file to a saved tokenizer."""
