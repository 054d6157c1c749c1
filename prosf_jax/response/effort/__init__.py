"""How much an agent spends. Nothing here sees a feature."""
