"""Random streams, batches of outcomes and checkpoints."""
