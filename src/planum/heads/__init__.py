"""From features to scores, and from the scores of several views to one."""
