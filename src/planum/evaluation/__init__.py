"""Protocols, the fold loop, statistics and the stored model."""
