"""From the runs' predictions to metrics, comparisons and findings."""
