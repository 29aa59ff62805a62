"""The checks of a study. Each module is one check, named after it, and defines `CHECK`."""
