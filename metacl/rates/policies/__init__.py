"""Policies, which propose the rates of each window, and the hypergradients that train them."""
