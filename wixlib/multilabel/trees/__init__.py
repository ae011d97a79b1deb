"""Decision trees in Numba: C4.5, a random forest that shares its builder, and multi-label extra trees."""
