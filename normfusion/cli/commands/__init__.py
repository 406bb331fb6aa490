"""Each module is one command. It imports what it needs only when it runs, so that the others start quickly."""
