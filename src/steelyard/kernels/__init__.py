"""Plain loops over arrays, which Numba compiles once they have enough work to repay it."""
