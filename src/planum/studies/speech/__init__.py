"""Speech samples, and the recordings that they are cut from. Every study of speech has them."""
