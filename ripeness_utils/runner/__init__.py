"""Opening a study, running its notebooks with papermill, and writing the report."""
