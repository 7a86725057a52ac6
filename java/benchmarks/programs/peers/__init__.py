"""A module for each program of the package `applications`, whose `peer` sets the same job up in Python."""
