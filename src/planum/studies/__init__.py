"""Manifests read into studies, and the simulated studies."""
