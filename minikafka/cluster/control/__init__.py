"""A cluster's controls as JSON over HTTP, for any language. `routes.py` lists them."""
