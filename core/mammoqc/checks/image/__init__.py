"""The checks of one image. Each module is one check, named after it, and defines `CHECK`."""
