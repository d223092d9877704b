"""Outline polyps in colonoscopy images and video."""
