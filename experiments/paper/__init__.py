"""The tables and figures of the Pro-SF paper."""
