"""The files under the state directory: the shelf of models and the spool of reports."""
