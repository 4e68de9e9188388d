"""A search without Ray: its Optuna study, its next trial, and the confirming of its winner."""
