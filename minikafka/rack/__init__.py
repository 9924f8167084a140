"""Reading from a replica in the same rack. `controller/placement.py` puts one there."""
