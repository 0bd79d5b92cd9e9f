"""Board profiles, provisioning and flashing."""
