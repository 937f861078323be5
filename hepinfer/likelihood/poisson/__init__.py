"""The term of Poisson counts in bins, whose yields are sums of morphed templates."""
