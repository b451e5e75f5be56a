"""Metrics for each period of time, windows of periods, drift and alerts."""
