"""Qualcomm's Hexagon DSPs."""
