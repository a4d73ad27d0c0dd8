"""What a model is: its networks, the coding of its columns, and all that a fit leaves behind."""
