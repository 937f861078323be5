"""The probability of 12 or more events from a background of 5.2 ± 1, integrated instead of drawn."""

import hepinfer as hi

gaussian = hi.count_p_value(12, 5.2, "excess", error=1, prior="clipped")
log_normal = hi.count_p_value(12, 5.2, "excess", error=1, prior="log-normal")
print(gaussian, log_normal, sep="\n")
