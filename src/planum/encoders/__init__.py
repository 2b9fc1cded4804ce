"""LightningModules that turn a view's arrays into feature vectors."""
