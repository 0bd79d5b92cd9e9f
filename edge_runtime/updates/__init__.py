"""How a door gets, keeps and confirms its bundles."""
