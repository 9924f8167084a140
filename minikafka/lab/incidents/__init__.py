"""The incidents, one to a file. Each has a `run(story)`, and is named after its file."""
