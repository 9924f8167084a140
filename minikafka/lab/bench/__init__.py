"""`minikafka bench`, and the load client that it shares with the project's own suite in bench/.

A client library would spend more on each record than the broker does, and so measure itself. This
client builds its batches beforehand, runs in one thread, and checks the log after the clock stops.
"""
