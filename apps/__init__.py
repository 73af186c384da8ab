"""What users run: the command line and the training script."""
