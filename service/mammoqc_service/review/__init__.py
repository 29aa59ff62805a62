"""People's verdicts on images: the worklist, the verdicts, and their statistics."""
