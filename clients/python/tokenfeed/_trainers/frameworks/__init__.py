"""Adapters to pretraining frameworks, and what they share. Each imports its own framework, and no other."""
