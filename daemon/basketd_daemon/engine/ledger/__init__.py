"""What each delivery counts for, and the transactions that write that down."""
