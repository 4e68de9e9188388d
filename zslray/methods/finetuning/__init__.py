"""Fine-tuning a backbone on the images of seen classes."""
