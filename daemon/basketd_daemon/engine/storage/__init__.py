"""The stream in the store: checkpointing it, loading it, verifying it, and how much of it is kept."""
