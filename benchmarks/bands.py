"""How often the difference plot's 95% band holds the whole true curve, on simulated groups."""

import numpy as np

from planum.report.contrasts import Contrast

#: Subjects in the first group alone, in the second alone and in both; the ratio of the spreads.
DESIGNS = {
    "5 against 5": (5, 5, 0, 1),
    "6 against 6, spreads 3:1": (6, 6, 0, 3),
    "5 against 15, spreads 2:1": (5, 15, 0, 2),
    "20 against 20": (20, 20, 0, 1),
    "5 paired": (0, 0, 5, 1),
    "10 paired": (0, 0, 10, 1),
    "8 against 8, 4 in both": (4, 4, 4, 1),
}
NOISES = ("smooth", "rough", "skewed")


def coverage(design: str, noise: str, n_studies: int, n_ranks: int = 30) -> float:
    """The share of studies whose band holds the true difference at every rank."""
    rng = np.random.default_rng(0)
    n_first, n_second, n_both, ratio = DESIGNS[design]
    ranks = np.linspace(0, 1, n_ranks)
    width = 1e-3 if noise == "rough" else 0.15
    blur = np.exp(-(((ranks[:, None] - ranks) / width) ** 2))
    blur /= np.linalg.norm(blur, axis=0)
    hits = 0
    for _ in range(n_studies):
        curves = rng.normal(size=(3, n_first + n_both + n_second, n_ranks)) @ blur
        person, a, b = np.exp(curves / 2) - np.exp(1 / 8) if noise == "skewed" else curves
        first, second = ratio * (person + a) + ranks, person + b
        first[n_first + n_both :], second[:n_first] = np.nan, np.nan
        contrast = Contrast(first, second)
        hits += (np.abs(contrast.difference - ranks) <= contrast.half_band()).all()
    return hits / n_studies


if __name__ == "__main__":
    print(f"| Subjects | {' | '.join(NOISES)} |\n|---|---|---|---|")
    for name in DESIGNS:
        print(f"| {name} |", *(f"{coverage(name, noise, 500):.2f} |" for noise in NOISES))
