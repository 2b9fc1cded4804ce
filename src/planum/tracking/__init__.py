"""From raw recordings to a manifest: faces from video, and turns from sound."""
