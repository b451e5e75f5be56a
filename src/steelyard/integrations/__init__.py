"""Adapters for training frameworks. Each imports its framework, which Steelyard does not need."""
