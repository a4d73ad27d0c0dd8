"""Emulation of computer models from small designs, beside Gaussian processes."""
