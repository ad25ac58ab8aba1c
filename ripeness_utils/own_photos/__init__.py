"""Trying a saved grader on a user's labelled photos, and adapting it to them. It needs no torch."""
