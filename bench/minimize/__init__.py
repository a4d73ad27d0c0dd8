"""`conjugrad.minimize` beside SciPy and CG_DESCENT on standard unconstrained problems."""
