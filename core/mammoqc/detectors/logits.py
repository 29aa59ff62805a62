"""Reading a classifier whose first class is "ordinary" and whose others are faults."""

import numpy as np

from mammoqc.arrays import Floats


def log_odds(logits: Floats) -> Floats:
    """Of any fault against none. Unlike a probability, it does not saturate."""
    return np.asarray(np.logaddexp.reduce(logits[..., 1:], axis=-1) - logits[..., 0])


def softmax(logits: Floats) -> Floats:
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)))
