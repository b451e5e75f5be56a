"""Metrics inside a PyTorch training loop."""

from steelyard.integrations.torch.module import Metrics

__all__ = ["Metrics"]
