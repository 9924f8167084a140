"""`python -m protocol` rewrites minikafka/wire/messages from the schemas."""

from protocol.generate import OUTPUT_DIRECTORY, generate

sources = generate()
for path in OUTPUT_DIRECTORY.glob("*.py"):
    if path.name not in sources:
        path.unlink()
for name, source in sources.items():
    (OUTPUT_DIRECTORY / name).write_text(source)
print(f"Wrote {len(sources)} files to {OUTPUT_DIRECTORY}")
