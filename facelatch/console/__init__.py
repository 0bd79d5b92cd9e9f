"""The web application in which a site is run from day to day."""
