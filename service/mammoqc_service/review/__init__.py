"""People's verdicts on images: what waits for one, what was said, and what it adds up to."""
