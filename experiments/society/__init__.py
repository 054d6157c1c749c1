"""The figures of Barsotti, Koçer and Santos (2022), and what lies beyond them."""
