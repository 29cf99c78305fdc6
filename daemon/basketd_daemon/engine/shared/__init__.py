"""What the threads of the engine hand to each other. Each class here guards its own state."""
