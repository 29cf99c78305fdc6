"""What is computed from the stored baskets. Each analysis has a folder."""
