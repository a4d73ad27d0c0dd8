"""The solver and its parts, which know nothing of networks. Built from cgcore/optimize/."""
