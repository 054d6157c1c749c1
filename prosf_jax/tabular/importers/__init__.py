"""Reading models that were made elsewhere."""
