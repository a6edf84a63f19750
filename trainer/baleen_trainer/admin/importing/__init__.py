"""Other filters' allow and block lists, read into Baleen's. One file for each filter."""
