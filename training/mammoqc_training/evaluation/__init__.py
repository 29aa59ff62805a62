"""How well a model works on labelled images, and whether that figure can be trusted."""
