from hepinfer import testing


def test_blaker():
    testing.check_ordering_rule("blaker")


def test_largest_pull():
    testing.check_gof_test("largest-pull")


def test_ridge():
    testing.check_unfolder("ridge")
