"""The saved grader: its format, its export, its model card and its tests."""
