"""Where photos come from, and how each source's labels become grades."""
