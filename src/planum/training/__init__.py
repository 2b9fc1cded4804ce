"""How a fold is fitted: its datamodule, encoders and networks, and the stacking on top."""
