"""The general solver: projected gradient from many seeds, for any model, cost and rules."""
