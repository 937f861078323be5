"""Restore a blurred 56 × 56 image with point sources by maximum entropy: `python image.py [PICTURE]`."""

import sys

import numpy as np
from scipy.special import ndtr

import hepinfer as hi


def blurred_sky(side=56):
    """The true image, the response of a Gaussian blur of 1.5 pixels, and the counts."""
    x, y = np.indices((side, side)) / side
    truth = 30 + 200 * np.exp(-((x - 0.6) ** 2 / 0.04 + (y - 0.55) ** 2 / 0.015))
    for column, row, brightness in ((0.2, 0.2, 9000), (0.3, 0.2, 6000), (0.25, 0.75, 4000), (0.8, 0.25, 12000)):
        truth[int(column * side), int(row * side)] += brightness
    blur = np.diff(ndtr((np.arange(side + 1)[:, None] - np.arange(side) - 0.5) / 1.5), axis=0)
    response = hi.Response.from_probabilities(np.kron(blur, blur), np.ones((side, side)))
    return truth, response, np.random.default_rng(1).poisson(response.fold(truth)).reshape(side, side)


if __name__ == "__main__":
    truth, response, counts = blurred_sky()
    result = hi.unfold(counts, response, "maxent")
    print(result.title())
    picture = sys.argv[1] if len(sys.argv) > 1 else "image.png"
    hi.save_figure(result.plot(truth={"Blurred counts": counts, "Truth": truth}), picture)
