"""The three pretrained networks, rewritten for the device."""
