"""What every model gets after training: calibrated probabilities, novelty, and counts."""
