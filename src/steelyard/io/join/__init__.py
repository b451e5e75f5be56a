"""Joining and regrouping tables within a memory limit."""
