"""Small summaries of the rows so far, which merge and can be saved.

A `Spec` says what to keep and how to merge it. What it keeps is plain, immutable data, so a
refused batch cannot have changed anything. Formulas read a *view* of that data, whose arrays have
the shape (slice, replicate, label).
"""
