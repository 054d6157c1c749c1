"""From rows of numbers to Markdown tables of means and spreads."""

from collections.abc import Sequence

import pandas as pd


def percent(shares: pd.Series) -> str:
    return number(100 * shares)


def number(values: pd.Series) -> str:
    """The mean and, given several values, their standard deviation."""
    spread = f" ± {values.std():.2f}" if values.count() > 1 else ""
    return f"{values.mean():.2f}{spread}"


def pivot(
    frame: pd.DataFrame, rows: Sequence[str], columns: str, value: str = "accuracy"
) -> pd.DataFrame:
    """Percentages over folds, with rows and columns in order of appearance."""
    cells = frame.groupby([*rows, columns], sort=False)[value].agg(percent)
    order = frame.set_index(list(rows)).index.unique()
    return cells.unstack().reindex(index=order, columns=frame[columns].unique())


def gains(frame: pd.DataFrame, ours: str, theirs: str, by: Sequence[str]) -> pd.DataFrame:
    """The accuracy of one classifier less another's, on each fold."""
    wide = frame.pivot_table("accuracy", [*by, "fold"], "classifier", sort=False)
    return (wide[ours] - wide[theirs]).rename("accuracy").dropna().reset_index()


def markdown(table: pd.DataFrame) -> str:
    flat = table.reset_index().astype(object).fillna("")
    header = list(flat.columns)
    rule = ["---"] * len(header)
    lines = [header, rule, *flat.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
