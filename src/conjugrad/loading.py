"""Turns a saved file back into the kind of object that wrote it."""

import os
from typing import TYPE_CHECKING

from .io import archive
from .io.read import read
from .network import Network

if TYPE_CHECKING:
    from .estimators import MLPClassifier, MLPRegressor


def load(path: str | os.PathLike[str]) -> "Network | MLPRegressor | MLPClassifier":
    """Read a model that `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Network, MLPRegressor or MLPClassifier

    Raises
    ------
    ValueError
        With the cause, for a file that is damaged, inconsistent, of a newer format or not a saved
        model at all.

    Examples
    --------
    >>> cg.Network([2, 5, 1]).save("net.npz")
    >>> cg.load("net.npz")
    Network([2, 5, 1], activation='tanh', output='identity')
    """
    name = os.fsdecode(path)
    with open(name, "rb") as file:
        try:
            kind, options, fitted = read(archive.read(file))
            if kind == "Network":
                return Network._restored(options, fitted)
            # Only now, since the estimators import scikit-learn.
            from . import estimators

            return getattr(estimators, kind)._restored(options, fitted)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"Cannot load {name!r}: {str(error).rstrip('.')}.") from None
