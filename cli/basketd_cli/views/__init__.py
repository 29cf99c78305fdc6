"""The dashboard, the report and the terminal view. docs/views.md says how they fit together."""
