from minikafka.cli import main

main()
