"""Batches of many shapes and features, through a loader, stock Trainer and `wrap`."""
