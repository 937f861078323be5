"""A constant fitted to Poisson counts: Neyman's chi-square gives one too few, Pearson's a half too many."""

import numpy as np

import hepinfer as hi

experiments = np.random.default_rng(1).poisson(50, (20, 100))
average = {}
for cost in ("neyman", "pearson", "likelihood"):
    models = (hi.histogram(lambda x, c: c + 0 * x, counts, cost=cost, parameters={"c": 50}) for counts in experiments)
    average[cost] = np.mean([hi.fit(model).values["c"] for model in models])
    print(f"{cost:10} {average[cost]:.2f}")
