"""Opening a study in a notebook, running the notebooks in batch, and the report."""
