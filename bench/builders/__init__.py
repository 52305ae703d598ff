"""Whole builds, from a file of titles to tokenized, labelled train and test splits on disk."""
