"""Rows: what happened, as the history, files, learners and reports all carry it."""

from riskts.rows.table import COLUMNS, ROW, Row, Rows, Table, new_table

__all__ = ["COLUMNS", "ROW", "Row", "Rows", "Table", "new_table"]
