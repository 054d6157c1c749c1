"""Models of a table's columns: training them, saving them, and reading other people's."""
