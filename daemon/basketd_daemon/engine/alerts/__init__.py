"""Alerts. The `monitor` thread turns `problems` and what `sales` finds into entries of the `book`."""
