"""A conditional normalising flow. Only `network` imports torch."""

from dodensity.models.flow.model import Flow

__all__ = ["Flow"]
