"""Models made of smooth functions: shapes, unbinned and histogram fits, x-y fits and users' likelihoods.

Everything here works on many parameter points at once, one for each data set of a batch. In comments, T is the number
of points, n that of events or bins, F that of the free parameters, and S that of the shifted copies of a point
from which derivatives are taken.
"""
