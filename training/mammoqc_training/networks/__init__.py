"""The networks, apart from how they are trained."""
