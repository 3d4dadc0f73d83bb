import pytest


@pytest.fixture(scope="session")
def u_shaped(exported, untrained):
    """The int8 file of a colour network with an alignment over 1."""
    return exported(untrained(family="unet", input="rgb"))
