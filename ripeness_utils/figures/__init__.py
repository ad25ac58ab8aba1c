"""Everything that a notebook shows: text, tables, charts and trays of photos."""
