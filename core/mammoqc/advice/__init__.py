"""What to do about a study: accept it, repeat a view, take a missing one, or look at a flag."""
