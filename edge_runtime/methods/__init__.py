"""Methods: from a located face to raw scores against the gallery."""
