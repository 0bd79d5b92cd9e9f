from firmware_config.fleet.register import Register

__all__ = ["Register"]
