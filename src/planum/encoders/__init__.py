"""What turns a view's arrays into feature vectors."""
