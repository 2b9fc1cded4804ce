"""What Lightning runs: the fold module, the stacking callback and inverter training."""
