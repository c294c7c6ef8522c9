"""The same model at many sites: fitting them side by side, and pooling them."""
