"""Complete repos on the Hub: models with their cards and endpoint handler, corpora, and the demo."""
