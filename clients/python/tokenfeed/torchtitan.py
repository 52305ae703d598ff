"""tokenfeed's data in torchtitan. docs/reference/frameworks.md describes it."""

from tokenfeed._trainers.frameworks.torchtitan import DataLoader

__all__ = ["DataLoader"]
