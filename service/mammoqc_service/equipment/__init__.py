"""What a device's images say of the device itself: its usual sharpness, and its defects."""
