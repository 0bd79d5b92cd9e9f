"""The papers' experiments on public data, for `facelatch reproduce`."""
