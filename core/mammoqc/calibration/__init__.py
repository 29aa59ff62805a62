"""From raw values to one score: scales, fusion, device shifts and profiles, and their fitting."""
