"""The open document, background jobs, and the runner of tasks."""
