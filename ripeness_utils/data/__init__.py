"""From a study's sources to a manifest with splits, and its decoded pixels."""
