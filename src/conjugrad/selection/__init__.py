"""Model selection: from rows and options to a fitted state. docs/selection.md describes it."""
