"""Arrays in, arrays out: the mathematics, with no state and no files."""
