"""From sensor positions to tract variables. Positions are (frame, 2): x forward, z up, in mm."""

from collections.abc import Mapping, Sequence

import numpy as np

TRACT_VARIABLES = ("LA", "LP", "TTCD", "TTCL", "TBCD", "TBCL")
VELUM = "VEL"
# Upper and lower lip, and the tongue's tip and body.
NEEDED_SENSORS = ("UL", "LL", "TT", "TB")
# The tongue's rear only helps to trace the palate. V is the velum.
SENSORS = (*NEEDED_SENSORS, "TR", "V")


def tract_variables(
    utterances: Sequence[Mapping[str, np.ndarray]], palate: np.ndarray | None = None
) -> list[dict[str, np.ndarray]]:
    """The variables in mm for each utterance of one speaker. A missing sample stays NaN.

    LA is the distance between the lips, and LP the lower lip's x about the speaker's median. A
    constriction's location (CL) is the median x minus x, so it grows backward, and its degree
    (CD) is the least distance to the palate. VEL is how far the velum hangs below its median.

    Parameters
    ----------
    utterances
        Positions by the names in `SENSORS`.
    palate
        (point, 2) along the palate. By default, the upper hull of the tongue's positions.
    """

    def pooled(*sensors: str) -> np.ndarray:
        found = [each[name] for each in utterances for name in sensors if name in each]
        points = np.concatenate([np.empty((0, 2)), *found])
        return points[np.isfinite(points).all(1)]

    middle = {
        name: np.median(points, axis=0) if len(points := pooled(name)) else np.full(2, np.nan)
        for name in SENSORS
    }
    palate = upper_hull(pooled("TT", "TB", "TR")) if palate is None else palate

    def variables(at: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        found = {
            "LA": np.linalg.norm(at["UL"] - at["LL"], axis=1),
            "LP": at["LL"][:, 0] - middle["LL"][0],
        }
        for part in ("TT", "TB"):
            found[f"{part}CD"] = distance_to_path(at[part], palate)
            found[f"{part}CL"] = middle[part][0] - at[part][:, 0]
        if "V" in at:
            found[VELUM] = middle["V"][1] - at["V"][:, 1]
        return found

    return [variables(each) for each in utterances]


def upper_hull(points: np.ndarray) -> np.ndarray:
    """The corners of the upper convex hull of (point, 2), from back to front."""
    points = points[np.lexsort((points[:, 1], points[:, 0]))]
    # A corner is the highest point so far from one end or the other, which leaves few to walk.
    height = points[:, 1]
    rising, falling = np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1]
    hull: list[tuple[float, float]] = []
    for x, z in points[(height == rising) | (height == falling)].tolist():
        while len(hull) > 1:
            (x0, z0), (x1, z1) = hull[-2:]
            if (x1 - x0) * (z - z0) < (z1 - z0) * (x - x0):
                break
            hull.pop()
        if hull and hull[-1][0] == x:
            hull.pop()
        hull.append((x, z))
    return np.array(hull).reshape(-1, 2)


def distance_to_path(points: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The least distance from each of (point, 2) to the line through the corners of ``path``."""
    least = np.full(len(points), np.nan)
    for start, stop in zip(path, np.concatenate([path[1:], path[-1:]]), strict=True):
        along = stop - start
        share = ((points - start) @ along / (along @ along or 1)).clip(0, 1)
        least = np.fmin(least, np.linalg.norm(points - start - share[:, None] * along, axis=1))
    return least
