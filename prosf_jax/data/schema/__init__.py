"""What is known of a table's columns: their rules, their defaults and their encoding."""
