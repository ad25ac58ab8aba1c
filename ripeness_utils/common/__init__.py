"""Plumbing that knows nothing of fruit: errors, files, caches, threads and HTML."""
