"""Trained heads put to work on new photos."""
