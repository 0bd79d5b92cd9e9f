"""Card readers and keypads, and the access panel to which the door is itself a reader."""
