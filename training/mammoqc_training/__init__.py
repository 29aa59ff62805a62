"""Learning a model bundle from an unlabelled archive, and measuring it."""
