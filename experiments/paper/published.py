"""The paper's own figures, in percent, with data sets in the order of `SIX`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from experiments.harness.scope import SIX

TABLE_1 = {  # Accuracy, by population and classifier.
    ("rational", "rational"): (78.53, 76.12, 70.25, 74.31, 83.87, 81.62),
    ("behavioural", "rational"): (72.42, 69.54, 64.73, 68.21, 78.38, 73.20),
    ("mixed", "rational"): (74.31, 72.12, 66.81, 70.43, 78.16, 75.15),
    ("rational", "prosf"): (75.31, 77.02, 71.23, 75.18, 82.92, 80.41),
    ("behavioural", "prosf"): (81.50, 82.41, 74.52, 79.35, 89.34, 85.20),
    ("mixed", "prosf"): (78.68, 79.13, 72.01, 76.24, 86.71, 82.34),
}
TABLE_2 = {  # Accuracy, ODE and UDE, by the mechanisms that training keeps.
    "reference + distortion + loss": (78.92, 5.17, 3.22),
    "reference + distortion": (77.72, 6.24, 5.29),
    "reference + loss": (77.80, 7.21, 5.05),
    "distortion + loss": (77.45, 6.28, 4.79),
    "reference": (75.33, 9.12, 7.27),
    "distortion": (73.50, 9.26, 9.23),
    "loss": (75.91, 7.14, 7.05),
}
TABLE_5 = {  # Accuracy, by the share of rational agents and classifier.
    (0.1, "rational"): (73.96, 71.84, 66.51, 70.10, 78.85, 72.88),
    (0.2, "rational"): (74.31, 72.12, 66.81, 70.43, 79.16, 73.15),
    (0.4, "rational"): (74.53, 72.37, 67.05, 70.64, 79.42, 73.41),
    (0.1, "prosf"): (78.92, 79.32, 72.23, 76.45, 86.02, 82.60),
    (0.2, "prosf"): (78.68, 79.13, 72.01, 76.24, 85.71, 82.34),
    (0.4, "prosf"): (78.50, 78.92, 71.84, 76.08, 85.38, 82.14),
}
# Under the headings as printed, although Adult and Credit seem to be swapped there.
TABLE_6 = {
    "gamma 0.65": (79.13, 78.68, 72.01, 76.24, 85.71, 82.34),
    "Prelec 0.65": (79.00, 78.50, 71.80, 76.10, 85.42, 82.10),
    "gamma 0.70": (79.22, 78.78, 72.12, 76.31, 85.89, 82.27),
    "Prelec 0.68": (79.10, 78.70, 71.96, 76.20, 85.60, 82.15),
    "gamma 0.80": (79.24, 78.82, 72.18, 76.33, 86.02, 82.12),
    "Prelec 0.75": (79.20, 78.79, 72.05, 76.30, 85.78, 82.08),
}
TABLE_12 = {"rational": (74.3, 78.1, 72.8), "prosf": (80.5, 83.4, 77.9)}  # Adult, Spam, TUANDROMD.
# Accuracy and the mean length of a move, by round.
ROUNDS = {1: (81.2, 0.31), 5: (81.7, 0.08), 10: (82.1, 0.04), 15: (82.2, 0.02), 20: (82.2, 0.01)}
LEARNED = {  # Accuracy on Adult, Credit, German and PaySim, by the share of rational agents.
    0.2: (81.42, 82.30, 79.21, 85.05),
    0.4: (81.32, 82.20, 79.25, 84.91),
    0.6: (81.28, 82.16, 79.08, 84.84),
}


def as_table(figures: Mapping, rows: Sequence[str], columns: Sequence[str] = SIX) -> pd.DataFrame:
    table = pd.DataFrame(figures, index=list(columns)).T.rename_axis(list(rows))
    return table.map("{:.2f}".format)
