"""Scripts that turn corpora and the user's own files into rows."""
