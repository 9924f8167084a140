"""Coverage-guided fuzzing, by hand. Needs `pip install atheris`.

python -m tests.reliability.fuzz requests|batches|segments -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path
from random import Random

import atheris


def main(name, *libfuzzer_options):
    with atheris.instrument_imports(include=["minikafka"]):
        from tests.reliability.targets import TARGETS

        target, make_samples = TARGETS[name]
        samples = make_samples(Random(0))
        for sample in samples:  # Loads the codecs, which must be instrumented too.
            target(sample)
    corpus = tempfile.mkdtemp(prefix="minikafka-corpus-")
    for number, sample in enumerate(samples):
        Path(corpus, str(number)).write_bytes(sample)
    atheris.Setup([name, corpus, f"-artifact_prefix={corpus}/", *libfuzzer_options], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
