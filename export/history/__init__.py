"""Who was added, changed and removed, in an order that needs no clock."""
