"""The parts of `baleen why`: finding the verdicts on a message, and putting one into words."""
