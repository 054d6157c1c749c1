"""Running a query on a table of applicants."""

import sqlite3
from contextlib import closing

import duckdb
import pandas as pd


def in_sqlite(query, rows, table="applicants"):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql(table, database, index=False)
        return pd.read_sql(query, database)


def in_duckdb(query, rows):
    with duckdb.connect() as database:
        return database.register("applicants", rows).sql(query).df()
