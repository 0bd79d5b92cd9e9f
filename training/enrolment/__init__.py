"""From a folder of people to the faces that may stand for them."""
