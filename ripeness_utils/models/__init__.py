"""A backbone under one of the heads."""
