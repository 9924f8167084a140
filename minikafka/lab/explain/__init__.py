"""`minikafka explain`: from a term to its meaning, and to the code. See docs/trace.md.

lookup    which kind of term it is, and what was meant by a near miss
answers   what is said about each kind
source    what is found by reading the installed source, and so cannot go stale
data      what had to be written down: the .tsv and .toml files beside it
"""
