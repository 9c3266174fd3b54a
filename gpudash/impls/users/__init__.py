"""Implementations from users' files. Only a worker process ever runs one."""
