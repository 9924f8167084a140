"""One small module per API. Each turns a request into calls on the broker, and back."""
