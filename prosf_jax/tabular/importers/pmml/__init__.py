"""PMML's scorecards and regression models, as functions of a table."""
