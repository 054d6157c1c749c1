"""What a decision maker can change besides the model: what people know, checks, and outcomes."""
