"""What a run shows: figures, tables, the page and TensorBoard."""
