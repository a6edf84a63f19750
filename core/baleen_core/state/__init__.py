"""The files under the state directory: the store of models and the spool of reports."""
