"""Small models for tests."""

import numpy as np

import hepinfer as hi


def one_channel(signal, background, observed, *modifiers, signal_modifiers=(), **settings):
    samples = [
        hi.Sample("signal", np.atleast_1d(signal), [hi.NormFactor("mu"), *signal_modifiers]),
        hi.Sample("background", np.atleast_1d(background), modifiers),
    ]
    return hi.binned([hi.Channel("sr", samples, np.atleast_1d(observed))], **settings)


def sideband(signal, background, error, observed):
    """A background with a Poisson-constrained error in each bin."""
    return one_channel(signal, background, observed, hi.ShapeSys("side", np.atleast_1d(error)))


def on_off(n, m, tau=1.0, signal=1.0):
    """n ~ Poisson(mu × signal + b) and m ~ Poisson(tau × b), as two channels."""
    start = hi.Parameter("b", max(m / tau, 0.1), 0.0)
    on = [hi.Sample("signal", [signal], [hi.NormFactor("mu")]), hi.Sample("background", [1.0], [hi.NormFactor("b")])]
    off = [hi.Sample("background", [tau], [hi.NormFactor("b")])]
    return hi.binned([hi.Channel("on", on, [n]), hi.Channel("off", off, [m])], parameters=[start])


def everything(seed, scale=30.0, kinks=False):
    """A random model with every modifier, interpolation and constraint."""
    rng = np.random.default_rng(seed)

    def template():
        return scale * rng.uniform(0.5, 2, 3)

    def shape(name, nominal, **options):
        return hi.HistoSys(name, *(nominal * rng.normal([[1.06], [0.95]], 0.03, (2, 3))), **options)

    def norm(name, interpolation="code4"):
        return hi.NormSys(name, rng.uniform(1.02, 1.3), rng.uniform(0.7, 0.98), interpolation)

    a, b, c, d, e, f, g, h = (template() for _ in range(8))
    first = [
        hi.Sample(
            "signal", a, [hi.NormFactor("mu"), hi.Lumi(0.03), norm("n1"), shape("s1", a), hi.StatError(errors=a / 9)]
        ),
        hi.Sample(
            "top",
            b,
            [norm("s1"), shape("s2", b, interpolation="code2"), hi.StatError(errors=b / 8), hi.ShapeSys("both", b / 7)],
        ),
        hi.Sample(
            "fakes",
            c,
            [hi.ShapeSys("fake", c / 4), norm("n2", "code1" if kinks else "combine"), hi.ShapeFactor("free")],
        ),
        hi.Sample(
            "other", d, [hi.ShapeSys("own", d / 5), shape("s3", d, interpolation="code0" if kinks else "code4p")]
        ),
    ]
    shifts = ("z0", "z1", None)
    second = [
        hi.Sample("fakes", e, [hi.ShapeFactor("free"), hi.Formula("sqrt(1 + c*c) * exp(c/4) / (2 + lumi)^lumi")]),
    ]
    third = [
        hi.Sample(
            "top",
            f,
            [shape("s1", f, width=0.5), shape("s2", f), norm("n1", "combine"), hi.BinShifts(shifts, f / 6)],
            log_morph=True,
            renormalize=True,
        ),
        hi.Sample(
            "z",
            g,
            [
                shape("s3", g, scale=0.7),
                hi.NormFactor("k"),
                hi.BinShifts(shifts, g / 5),
                hi.BinFactors((None, "p1", "p2")),
            ],
            floor=1e-9,
            renormalize=True,
        ),
        hi.Sample("signal", h / 3, [hi.Formula("mu * (1 + 0.1 * c)")]),
    ]
    constraints = {
        "c": hi.GaussianConstraint(0.2, 0.3, 0.5),
        "k": hi.PoissonConstraint(12, 11.5),
        "p1": hi.PoissonConstraint(4, 4),
    }
    channels = [hi.Channel(name, samples) for name, samples in zip("ABC", (first, second, third), strict=True)]
    model = hi.binned(channels, constraints=constraints, parameters=[hi.Parameter("c", 0.2)])
    return model.with_data(rng.poisson(model.expected()))
