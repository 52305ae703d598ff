"""Runs contenders in their own processes, times them in turn and reports."""
