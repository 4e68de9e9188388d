"""Samples as users give them: tables, arrays, folders and examples."""
