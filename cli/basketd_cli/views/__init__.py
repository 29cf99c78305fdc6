"""The dashboard, the report and the terminal view. docs/architecture.md says how they fit together."""
