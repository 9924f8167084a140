"""The wire format as data, and the generator that turns it into codecs. See README.md."""
