"""Telling others: MQTT, Home Assistant and the serial port."""
