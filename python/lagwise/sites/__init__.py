"""The same model at many sites: finding them, running them, and keeping their results."""
