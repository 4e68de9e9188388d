"""Uploads run records to MLflow, and reads them back."""
