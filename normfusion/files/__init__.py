"""This package holds files of events as people save them: JSON Lines, JSON arrays, and tables with or without a
mapping.
"""
