"""tokenfeed's data in OLMo-core. docs/reference/frameworks.md describes it."""

from tokenfeed._trainers.frameworks.olmo import DataLoader

__all__ = ["DataLoader"]
