"""The paper's Tables 1 to 6: evaluations in one run, by architecture and setting."""

from math import inf

ARCHITECTURES: tuple[tuple[int, ...], ...] = (
    (3, 3, 1),
    (4, 4, 1),
    (5, 5, 1),
    (3, 3, 3, 1),
    (4, 4, 4, 1),
    (5, 5, 5, 1),
)
RATES = ((0.1, 0.1), (0.1, 0.9), (0.3, 0.3), (0.5, 0.5), (0.7, 0.7), (0.9, 0.1), (0.9, 0.9))
ETAS = (0.01, 0.1, 0.5, 0.9)

# A run that did not converge is infinite.
TABLES = {
    "backprop": (
        (16572, 3317, 5526, 3316, 2370, 3316, 1843),
        (inf, inf, inf, inf, inf, inf, inf),
        (inf, inf, inf, inf, inf, 28468, 25087),
        (28451, 5593, 9499, 5496, 3918, 5677, 3078),
        (inf, 32039, 30115, 18358, 13462, 18345, inf),
        (inf, inf, inf, inf, inf, inf, inf),
    ),
    "fletcher-reeves": (
        (656, 331, 388, 264),
        (inf, inf, 3465, 1617),
        (inf, inf, 2145, 3921),
        (710, 473, 452, 372),
        (737, 2238, 1791, 1544),
        (inf, 1561, 3421, 4224),
    ),
    "polak-ribiere": (
        (195, 116, 128, 123),
        (461, 7068, 12928, inf),
        (1966, 9244, 21633, inf),
        (275, 244, 200, 200),
        (415, 401, 430, 1834),
        (1385, 1343, 1849, 1643),
    ),
    "hestenes-stiefel": (
        (148, 150, 121, 147),
        (2289, inf, 8731, 306),
        (3249, inf, 12342, 10752),
        (335, 523, 239, 243),
        (521, inf, 468, 429),
        (1314, 1661, 1165, inf),
    ),
    "shanno": (
        (512, 191, 249, 396),
        (2079, 2651, 3247, 2482),
        (3372, 750, 11728, 2251),
        (306, 275, 308, 368),
        (568, 792, 763, 801),
        (1890, 4348, 1985, 7254),
    ),
    "steepest-descent": (
        (978, 1834, 616, 624),
        (inf, 5505, 17913, 18340),
        (inf, inf, 14289, 11894),
        (3357, 2542, 1178, 1148),
        (4487, 4588, 3321, 1840),
        (inf, inf, 11853, 9500),
    ),
}


def settings(method: str) -> list[dict[str, float]]:
    """The options of each column of a method's table."""
    if method == "backprop":
        return [{"learning_rate": rate, "momentum": momentum} for rate, momentum in RATES]
    return [{"eta": eta} for eta in ETAS]


def best_cell(method: str, sizes: tuple[int, ...]) -> float:
    """Table 7, which takes the best of each row."""
    return min(TABLES[method][ARCHITECTURES.index(sizes)])
