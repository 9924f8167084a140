"""Running several nodes as one cluster, and breaking it. No broker code knows of this package."""
