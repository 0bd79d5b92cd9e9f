"""Getting a bundle to one door, on its card or over SSH."""
