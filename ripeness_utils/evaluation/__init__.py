"""From the runs' predictions to scores, comparisons and conclusions."""
