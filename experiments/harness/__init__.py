"""What every experiment shares: jobs that resume, folds, tables and figures."""
