"""Fitting the packaged landmark network from marked images, and measuring it against marks."""
