"""tokenfeed's data in Megatron. docs/reference/frameworks.md describes it."""

from tokenfeed._trainers.frameworks.megatron.provider import Provider

__all__ = ["Provider"]
