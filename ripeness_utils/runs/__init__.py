"""A run trains one network, and keeps its weights and predictions in a folder."""
