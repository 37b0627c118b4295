"""Clocks, and the statistics behind them."""
