"""From a budget for strangers to each resident's threshold."""
