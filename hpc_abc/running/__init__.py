"""The engine: from a request, through one resumable job, to a result and its store."""
