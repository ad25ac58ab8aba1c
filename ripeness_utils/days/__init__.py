"""Days until ripe: a survival model on top of the grader, with its analysis and figures."""
