"""Small made-up studies, written as real files for the real readers."""
