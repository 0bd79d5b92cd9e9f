from firmware_config.fleet.address import ADDRESS_FORM, add_ca_argument, broker_settings

__all__ = ["ADDRESS_FORM", "add_ca_argument", "broker_settings"]
