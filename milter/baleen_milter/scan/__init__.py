"""Judging a message: what arrived, its score, the lists and the policy. No protocol here."""
