"""The model: its file, its classifiers, and the score that it gives with its reasons."""
