"""The experiments of the method paper, on any labelled archive."""
