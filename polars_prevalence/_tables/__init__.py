"""What every frame function shares: taking a table, finding columns, groups and names."""
