"""Readers of formats whose cells have no types: CSV, JSON, TREC and workbooks."""
