"""Flip-flopping undercovers in toys; the Feldman-Cousins construction does not."""

import hepinfer as hi

model, true_values = hi.gaussian(0, 1, lower=0), [1, 3, 4.5, 6, 8]
flip_flop = hi.coverage(model, "flip-flop", true_values, cl=0.95, threshold=4.5, calculator="toys", toys=1000)
unified = hi.coverage(model, "feldman-cousins", true_values, cl=0.95)
print(flip_flop, unified, sep="\n")
