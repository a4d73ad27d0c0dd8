minimize=scipy_method=None
