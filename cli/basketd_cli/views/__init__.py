"""The stream for people who would rather look than read: a terminal view, a dashboard and a report."""
