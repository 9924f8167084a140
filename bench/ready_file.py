"""The part of `minikafka up`'s command line that the suite's own small servers share."""

import argparse
import json
import os


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--brokers", type=int, required=True)
    parser.add_argument("--ready-file", required=True)
    return parser.parse_args()


def announce(path: str, host: str, port: int) -> None:
    with open(f"{path}.partial", "w") as file:
        json.dump({"bootstrap_servers": f"{host}:{port}"}, file)
    os.replace(f"{path}.partial", path)
