"""The probability of 12 or more events from a known background of 5.2."""

import hepinfer as hi

excess = hi.count_p_value(12, 5.2, "excess")
print(excess)
