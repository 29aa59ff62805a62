"""From the working frame to what the detectors see: the breast, its crop, scene and greys."""
