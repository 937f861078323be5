"""The compiled kernels that evaluate and minimise a flattened binned likelihood."""
