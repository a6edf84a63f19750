"""Selectors: scikit-learn estimators that choose the mask, and the search behind them."""
