"""The watched directory: finished files go to the engine, and then to done/ or rejected/."""
