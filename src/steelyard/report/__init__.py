"""Findings as tables, records, plots and a page."""
