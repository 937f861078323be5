"""Pure statistical functions of arrays."""
