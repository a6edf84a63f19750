"""The groups of columns. Each module here declares one as `GROUP`, and needs no other change."""
