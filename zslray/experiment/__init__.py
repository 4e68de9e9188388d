"""The one loop: task, rounds, checkpoints, scoring and the run record.

Nothing here or below needs Ray or MLflow.
"""
