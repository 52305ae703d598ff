"""Contenders that clean and deduplicate JSON Lines."""
