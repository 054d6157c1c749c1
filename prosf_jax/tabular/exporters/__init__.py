"""Writing models and decisions for other programs."""
