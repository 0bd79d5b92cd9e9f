"""Updating and watching all of a site's doors through the broker."""
