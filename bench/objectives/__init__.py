"""Batches for each training objective, from tokenfeed and from `datasets` with a collator."""
