"""Checks of a live installation, behind `baleen doctor`."""
