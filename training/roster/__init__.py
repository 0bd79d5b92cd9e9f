"""The site's own files: the roster, the rules and the list of people who were removed."""
