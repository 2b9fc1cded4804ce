"""Plain layers, for use inside any PyTorch model."""
