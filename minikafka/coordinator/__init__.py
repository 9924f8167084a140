"""Consumer groups and transactions: state that brokers keep for clients, in internal topics."""
