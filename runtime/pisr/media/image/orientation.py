"""EXIF's eight orientations. From 5 up, the axes are swapped before any flip."""

# Whether making the image upright flips it (left to right, top to bottom).
FLIPS = {
    1: (False, False),
    2: (True, False),
    3: (True, True),
    4: (False, True),
    5: (False, False),
    6: (True, False),
    7: (True, True),
    8: (False, True),
}


def upright_area(area: list[float], orientation: int) -> list[float]:
    """Turn (x, y) or (x, y, width, height), as shares of the image. x and y give the centre."""
    if orientation > 4:
        area = [area[index ^ 1] for index in range(len(area))]
    centre = [1 - at if flip else at for at, flip in zip(area, FLIPS[orientation], strict=False)]
    return centre + area[2:]
