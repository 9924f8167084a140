"""minikafka measured beside Apache Kafka. README.md has the method."""
