"""What there is to say of a table as it is read."""
