"""Gauss-Newton steps and what the evidence needs of them. Built from cgcore/evidence/."""
