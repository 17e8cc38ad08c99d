"""A run's folder, and the commands that make, use and remove one."""
