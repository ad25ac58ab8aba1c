"""The mechanics that the notebooks share.

Each layer imports only from those before it:

    sources → study → data → models → training → analysis → figures → grading → workbook → cli
"""
