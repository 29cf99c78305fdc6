"""From sale lines to a Delivery: gathering them by receipt, and adding them up."""
